#pragma once

#include <vector>

#include "graph/graph.h"

namespace dwell {

/// Whether every input that is present is a constant.
bool has_constant_inputs(const Node& node);
/// Whether a layer is too much work to fold, and had better run on a device's kernels.
bool is_left_to_run(const Node& node);
/// The outputs of a node with constant inputs, within the limit on that work.
std::vector<Tensor> folded_outputs(const Node& node);
/// The same for a node whose constants stand for a run's tensors. Its work counts only if it lies
/// in a branch of a node that is being folded.
std::vector<Tensor> interpreted_outputs(const Node& node);
/// For an operator whose work depends on its elements. Counts only while a node is being folded.
void count_folding(double multiply_adds);

}  // namespace dwell
