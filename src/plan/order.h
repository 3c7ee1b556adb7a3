#pragma once

#include "plan/plan.h"

namespace dwell {

/// Moves each step that frees more of the arena than it takes to just after the last other step
/// that touches its inputs. A skip connection then waits in its smaller form, and is read while it
/// is still in cache. No step moves by more than 256 places.
void hoist_shrinking_steps(Plan& plan);

}  // namespace dwell
