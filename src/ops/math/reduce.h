#pragma once

#include "ops/op.h"

namespace dwell {

/// Reduces over `axes`. A quantized mean (uint8) rounds as an average pool does.
struct Reduce final : Op {
  enum class Kind : uint8_t { mean, sum, max, min, product };

  Kind kind = Kind::mean;
  /// May be negative. Empty means all.
  Shape axes;
  bool keep_dims = true;

  DWELL_OPERATOR(Reduce);
};

/// The index of the largest or smallest element along `axis`.
struct ArgExtreme final : Op {
  int64_t axis = 0;
  bool smallest = false;
  bool last_of_equals = false;
  bool keep_dims = true;
  DType index_type = DType::i64;

  DWELL_OPERATOR(ArgExtreme);
};

}  // namespace dwell
