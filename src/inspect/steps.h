#pragma once

#include <vector>

#include "dwell/model.h"
#include "runtime/compiled_model.h"

namespace dwell {

/// One entry per step of a region that has a plan, for all its rounds. Otherwise one per node.
std::vector<StepInfo> explain_steps(const RegionVisit& visit);

}  // namespace dwell
