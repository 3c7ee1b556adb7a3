#pragma once

#include <vector>

#include "graph/graph.h"

namespace dwell {

/// Whether every input that is present is a constant.
bool has_constant_inputs(const Node& node);
/// The outputs of such a node, within the limit on that work.
std::vector<Tensor> folded_outputs(const Node& node);
/// The same for a node whose constants stand for a run's tensors. Its work counts only if it lies
/// in a branch of a node that is being folded.
std::vector<Tensor> interpreted_outputs(const Node& node);

}  // namespace dwell
