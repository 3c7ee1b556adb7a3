#include <ranges>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/nn/conv.h"
#include "ops/nn/pool.h"
#include "passes/list.h"

namespace dwell::passes {
namespace {

/// Whether the node's only user continues from its result, so that the two could run as one.
bool is_continued(const Node* node) {
  if (node == nullptr || node->outputs.size() != 1) return false;
  const Node* user = node->output()->only_user();
  if (user == nullptr || user->inputs[0] != node->output()) return false;
  return user->as<Conv>() != nullptr || user->as<Elementwise>() != nullptr ||
         user->as<Lookup>() != nullptr || user->as<Pool>() != nullptr ||
         user->as<Reduce>() != nullptr;
}

}  // namespace

void schedule_chains(Graph& graph) {
  for (Node* last : graph.snapshot()) {
    if (is_continued(last)) continue;
    std::vector<Node*> chain = {last};
    while (const Value* x = chain.back()->input(0)) {
      if (!is_continued(x->producer)) break;
      chain.push_back(x->producer);
    }
    for (Node* node : std::views::reverse(chain)) graph.move_to_end(*node);
  }
}

}  // namespace dwell::passes
