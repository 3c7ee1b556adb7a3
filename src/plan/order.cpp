#include "plan/order.h"

#include <algorithm>
#include <ranges>
#include <vector>

namespace dwell {
namespace {

/// Each move takes time in proportion to its distance.
constexpr int64_t kFarthestMove = 256;

/// Sorted, and each buffer once.
using BufferSet = SmallVector<int, 8>;

struct BufferUses {
  BufferSet reads;
  BufferSet writes;
};

BufferUses uses_of(const Step& step) {
  BufferUses uses;
  for (const Call& call : step.calls) {
    for (const Descriptor& tensor : call.inputs) {
      if (tensor.buffer >= 0) uses.reads.push_back(tensor.buffer);
    }
    for (const Descriptor& tensor : call.outputs) uses.writes.push_back(tensor.buffer);
  }
  for (BufferSet* set : {&uses.reads, &uses.writes}) {
    std::ranges::sort(*set);
    set->resize(std::unique(set->begin(), set->end()) - set->begin());
  }
  return uses;
}

bool intersect(const BufferSet& a, const BufferSet& b) {
  return std::ranges::any_of(a, [&](int buffer) { return std::ranges::binary_search(b, buffer); });
}

}  // namespace

void line_up_chains(Graph& graph, const Choices& choices) {
  const auto is_continued = [&](const Node* node) {
    if (node == nullptr || node->outputs.size() != 1) return false;
    const Node* user = node->output()->only_user();
    if (user == nullptr || user->inputs[0] != node->output()) return false;
    const auto choice = choices.find(user);
    return choice != choices.end() && choice->second.kernel != nullptr &&
           choice->second.kernel->can_continue_chain();
  };
  std::vector<Node*> chain;
  for (Node* last : graph.snapshot()) {
    if (is_continued(last)) continue;
    chain = {last};
    while (const Value* x = chain.back()->input(0)) {
      if (!is_continued(x->producer)) break;
      chain.push_back(x->producer);
    }
    for (Node* node : std::views::reverse(chain)) graph.move_to_end(*node);
  }
}

void hoist_shrinking_steps(Plan& plan) {
  const auto arena_bytes = [&](int buffer) {
    return plan.buffers[buffer].home == Buffer::Home::arena ? plan.buffers[buffer].bytes : 0;
  };
  std::vector<BufferUses> step_uses;
  step_uses.reserve(plan.steps.size());
  std::vector<int64_t> last_reader(plan.buffers.size());
  for (int64_t step = 0; step < std::ssize(plan.steps); ++step) {
    step_uses.push_back(uses_of(plan.steps[step]));
    for (const int buffer : step_uses.back().reads) last_reader[buffer] = step;
  }
  for (int64_t step = 0; step < std::ssize(plan.steps); ++step) {
    const BufferUses& own = step_uses[step];
    BufferSet freed;
    int64_t saving = 0;
    for (const int buffer : own.reads) {
      if (last_reader[buffer] != step || arena_bytes(buffer) == 0) continue;
      freed.push_back(buffer);
      saving += arena_bytes(buffer);
    }
    for (const int buffer : own.writes) saving -= arena_bytes(buffer);
    if (saving <= 0) continue;
    // No element is written twice before the arena is laid out, so only writers are dependencies.
    int64_t target = step;
    const int64_t earliest = std::max<int64_t>(0, step - kFarthestMove);
    while (target > earliest && !intersect(own.reads, step_uses[target - 1].writes) &&
           !intersect(freed, step_uses[target - 1].reads)) {
      --target;
    }
    const auto hoist = [&](auto first) {
      std::rotate(first + target, first + step, first + step + 1);
    };
    hoist(plan.steps.begin());
    hoist(step_uses.begin());
  }
}

}  // namespace dwell
