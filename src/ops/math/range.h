#pragma once

#include "ops/op.h"

namespace dwell {

/// start, start + step and so on, short of a limit. Inputs: start, limit and step, each one number
/// of one type.
struct Range final : Op {
  bool is_sized_by(size_t /*input*/) const override { return true; }
  DWELL_OPERATOR(Range);
};

}  // namespace dwell
