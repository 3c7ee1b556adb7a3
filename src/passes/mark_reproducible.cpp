#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "passes/list.h"

namespace dwell::passes {

void mark_reproducible(Graph& graph) {
  int64_t in_bytes = 0;
  int64_t in_floats = 0;
  for (const Node& node : graph.nodes()) {
    if (node.as<Conv>() == nullptr && node.as<MatMul>() == nullptr) continue;
    ++(is_float(node.inputs[0]->dtype) ? in_floats : in_bytes);
  }
  for (Node* node : graph.snapshot()) node->reproducible = in_bytes > 0 && in_bytes >= in_floats;
}

}  // namespace dwell::passes
