#pragma once

#include <span>
#include <vector>

#include "runtime/compiled_model.h"

namespace dwell {

/// Checks the inputs, and runs the model's regions in turn. An output that the caller has not given
/// shares memory with nothing. If there is a visitor, each step is timed for it.
std::vector<Tensor> run_model(const CompiledModel& model, std::span<const Tensor> inputs,
                              const RunOptions& options, const RegionVisitor* visit = nullptr);

}  // namespace dwell
