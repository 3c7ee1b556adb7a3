// Booleans. On them, And is an Elementwise `min`, Or a `max`, and Xor a `not_equal`.
#pragma once

#include "ops/op.h"

namespace dwell {

/// Compares the stored numbers of two inputs of one type, which broadcast together.
struct Compare final : Op {
  enum class Kind : uint8_t { equal, not_equal, less, less_equal, greater, greater_equal };

  Kind kind;

  explicit Compare(Kind relation) : kind(relation) {}
  DWELL_OPERATOR(Compare);
};

/// Input 1 where the boolean input 0 is true, and input 2 elsewhere. All three broadcast together.
struct Where final : Op {
  DWELL_OPERATOR(Where);
};

}  // namespace dwell
