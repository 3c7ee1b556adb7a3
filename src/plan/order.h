#pragma once

#include "plan/layouts.h"
#include "plan/plan.h"

namespace dwell {

/// Orders the nodes so that each whose kernel can continue a chain directly follows the node whose
/// result it alone reads.
void line_up_chains(Graph& graph, const Choices& choices);

/// Moves each step that frees more of the arena than it takes to just after the last other step
/// that touches its inputs. A skip connection then waits in its smaller form, and is read while it
/// is still in cache. No step moves by more than 256 places.
void hoist_shrinking_steps(Plan& plan);

}  // namespace dwell
