#include "plan/regions.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ops/control/control_flow.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/conv.h"
#include "ops/nn/recurrent.h"
#include "ops/shape/reshape.h"
#include "plan/batches.h"
#include "plan/levels.h"

namespace dwell {
namespace {

using Nodes = std::vector<const Node*>;
using Values = std::unordered_set<const Value*>;

bool has_layers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    if (const auto* control = node.as<ControlFlow>()) {
      return std::ranges::any_of(control->bodies,
                                 [](const auto& body) { return has_layers(*body); });
    }
    return node.as<Conv>() != nullptr || node.as<MatMul>() != nullptr ||
           node.as<Attention>() != nullptr || node.as<Recurrent>() != nullptr;
  });
}

class Cutter {
 public:
  Cutter(const Graph& graph, const std::vector<bool>& from_shapes)
      : graph_(graph), levels_(graph, from_shapes) {}

  RegionSequence cut() && {
    for (const Value* input : graph_.inputs()) slot_of(input);
    if (levels_.highest() == 0 && !graph_.is_body) {
      add_whole();
    } else {
      for (const Nodes& nodes : group_nodes()) add_region(nodes);
      for (const Output& output : graph_.outputs())
        result_.outputs.push_back(slot_of(output.value));
      mark_last_uses();
    }
    result_.slot_count = slots_.size();
    return std::move(result_);
  }

 private:
  /// By level. The nodes of an odd level do not depend on each other.
  std::vector<Nodes> group_nodes() const {
    std::map<std::pair<int, size_t>, Nodes> groups;
    for (size_t position = 0; const Node& node : graph_.nodes()) {
      groups[{levels_.of(node), levels_.is_unplanned(node) ? ++position : 0}].push_back(&node);
    }
    std::vector<Nodes> in_order;
    in_order.reserve(groups.size());
    for (auto& group : groups) in_order.push_back(std::move(group.second));
    return in_order;
  }

  /// An absent input has a slot that stays empty.
  size_t slot_of(const Value* value) {
    const auto [entry, is_new] = slots_.try_emplace(value, slots_.size());
    if (is_new && value != nullptr && value->constant) {
      result_.constants.emplace_back(entry->second, *value->constant);
    }
    return entry->second;
  }

  void add_whole() {
    Region& region = result_.regions.emplace_back(Region{.graph = graph_.clone()});
    region.splits_by_image = splits_by_image(region.graph);
    region.has_layers = has_layers(region.graph);
    region.inputs.resize(graph_.inputs().size());
    std::iota(region.inputs.begin(), region.inputs.end(), 0);
    result_.is_direct = true;
  }

  /// The values whose elements planning needs to know, to find the sizes in these nodes.
  Values deciding_sizes(const Nodes& nodes) const {
    Values deciding;
    for (const Node* node : std::views::reverse(nodes)) {
      if (node->as<ShapeOf>() != nullptr) continue;
      const bool is_needed = std::ranges::any_of(
          node->outputs, [&](const Value* output) { return deciding.contains(output); });
      for (size_t index = 0; index < node->inputs.size(); ++index) {
        const Value* input = node->inputs[index];
        // The other inputs of a Branch that is inlined are only data.
        const bool may_decide =
            levels_.follows_from_shapes(input) || node->as<ControlFlow>() == nullptr;
        if (may_decide && (is_needed || node->op->is_sized_by(index))) deciding.insert(input);
      }
    }
    return deciding;
  }

  void add_region(const Nodes& nodes) {
    Region& region = result_.regions.emplace_back();
    const std::vector<const Value*> inputs = copy_nodes(nodes, region);
    if (levels_.is_unplanned(*nodes[0])) return leave_unplanned(*nodes[0], region);

    const Values deciding = deciding_sizes(nodes);
    std::vector<Value*> twins;
    for (const bool is_fixed : {false, true}) {
      for (size_t index = 0; index < inputs.size(); ++index) {
        if (deciding.contains(inputs[index]) != is_fixed) continue;
        twins.push_back(region.graph.inputs()[index]);
        region.inputs.push_back(slot_of(inputs[index]));
        region.fixed_inputs += is_fixed ? 1 : 0;
      }
    }
    region.graph.list_inputs(std::move(twins));
    region.has_layers = has_layers(region.graph);
    region.splits_by_image = region.fixed_inputs == 0 && splits_by_image(region.graph);
  }

  /// Fills in the region's graph and outputs, and returns what the graph's inputs stand for.
  std::vector<const Value*> copy_nodes(const Nodes& nodes, Region& region) {
    const std::unordered_set<const Node*> members(nodes.begin(), nodes.end());
    const auto is_outside = [&](const Node* user) { return !members.contains(user); };
    std::vector<const Value*> inputs;
    std::vector<Output> outputs;
    std::unordered_map<const Value*, Value*> twins = {{nullptr, nullptr}};
    const auto twin_of = [&](const Value* value) {
      const auto [entry, is_new] = twins.try_emplace(value);
      if (is_new && !value->constant) inputs.push_back(value);
      return is_new ? entry->second = region.graph.add_twin(*value) : entry->second;
    };
    for (const Node* node : nodes) {
      std::vector<Value*> operands(node->inputs.size());
      std::ranges::transform(node->inputs, operands.begin(), twin_of);
      const Node* twin = region.graph.add_twin(*node, std::move(operands));
      for (size_t index = 0; const Value* output : node->outputs) {
        Value* const result = twins[output] = twin->outputs[index++];
        if (output->is_output || levels_.is_unplanned(*node) ||
            std::ranges::any_of(output->users, is_outside)) {
          outputs.push_back({output->name, result});
          region.outputs.push_back(slot_of(output));
        }
      }
    }
    region.graph.set_outputs(std::move(outputs));
    return inputs;
  }

  void leave_unplanned(const Node& node, Region& region) {
    region.unplanned = &region.graph.nodes().front();
    for (const Value* input : node.inputs) region.inputs.push_back(slot_of(input));
    const auto* control = node.as<ControlFlow>();
    if (control == nullptr) return;
    for (const auto& body : control->bodies) {
      region.bodies.push_back(Cutter(*body, levels_.inputs_of_bodies(node)).cut());
    }
  }

  void mark_last_uses() {
    std::unordered_set<size_t> needed(result_.outputs.begin(), result_.outputs.end());
    for (Region& region : std::views::reverse(result_.regions)) {
      for (const auto* slots : {&region.inputs, &region.outputs}) {
        for (const size_t slot : *slots) {
          if (needed.insert(slot).second) region.last_uses.push_back(slot);
        }
      }
    }
  }

  const Graph& graph_;
  Levels levels_;
  std::unordered_map<const Value*, size_t> slots_;
  RegionSequence result_;
};

}  // namespace

RegionSequence cut_into_regions(const Graph& graph) {
  return Cutter(graph, std::vector<bool>(graph.inputs().size())).cut();
}

}  // namespace dwell
