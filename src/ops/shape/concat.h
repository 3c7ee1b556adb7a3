#pragma once

#include "ops/op.h"

namespace dwell {

struct Concat final : Op {
  int64_t axis;

  explicit Concat(int64_t along) : axis(along) {}
  DWELL_OPERATOR(Concat);
};

}  // namespace dwell
