#pragma once

#include <string>
#include <vector>

#include "cpu/chain/link.h"
#include "plan/plan.h"

namespace dwell::cpu {

/// Whether its kernel is a `StageKernel`.
bool is_stage(const Call& call);

/// Joins neighbouring stages into chains, in the way that the cost model finds cheapest.
void fuse_chains(Plan& plan);

/// Why `fuse_chains` left a step apart from the next.
std::string why_unchained(const Plan& plan, size_t step);

/// The links of a step that `fuse_chains` made.
std::vector<Link> links_of(const Step& step, const Plan& plan);

}  // namespace dwell::cpu
