// Buffers that are never live in the same step share memory.
#pragma once

#include "plan/plan.h"

namespace dwell {

/// Sets the place of each arena buffer, `arena_bytes` and `live_bytes`.
void lay_out_arena(Plan& plan);

}  // namespace dwell
