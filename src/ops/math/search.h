// Operators that find elements by their values.
#pragma once

#include "ops/op.h"

namespace dwell {

/// The k largest or smallest elements along `axis`, best first, and then their indices. Input 1
/// holds k. The first of equals wins, and NaN is larger than any number.
struct TopK final : Op {
  int64_t axis = -1;
  bool smallest = false;
  DType index_type = DType::i64;

  int output_count() const override { return 2; }
  bool is_sized_by(size_t input) const override { return input == 1; }
  DWELL_OPERATOR(TopK);
};

/// The coordinates of the elements that are not 0, as int64 [rank, count]. A scalar has rank 0.
struct NonZero final : Op {
  bool is_sized_by(size_t /*input*/) const override { return true; }
  bool is_sized_by_running() const override { return true; }
  DWELL_OPERATOR(NonZero);
};

}  // namespace dwell
