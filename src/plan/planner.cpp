#include "plan/planner.h"

#include "ops/interpret.h"
#include "plan/arena.h"
#include "plan/layouts.h"
#include "plan/order.h"
#include "plan/places.h"
#include "plan/selector.h"
#include "plan/steps.h"

namespace dwell {
namespace {

/// One step for each node, whose tensors lie in no buffer.
void list_nodes(Plan& plan, const Kernel& kernel) {
  const auto describe = [](const std::vector<Value*>& values) {
    std::vector<Descriptor> tensors;
    tensors.reserve(values.size());
    for (const Value* value : values) {
      tensors.push_back(value != nullptr
                            ? Descriptor::dense(value->dtype, value->shape, Layout::planar)
                            : Descriptor());
    }
    return tensors;
  };
  for (const Node& node : plan.graph.nodes()) {
    plan.steps.push_back({.calls = {{.kernel = &kernel,
                                     .node = &node,
                                     .inputs = describe(node.inputs),
                                     .outputs = describe(node.outputs)}}});
  }
}

}  // namespace

Plan make_plan(const Graph& graph, const PlanInputs& inputs, const Device& device,
               const PlanOptions& options) {
  Plan plan{.graph = specialize(graph, inputs.shapes, inputs.fixed),
            .precision = options.precision,
            .threads = inputs.threads,
            .has_free_sizes = !inputs.fixed.empty()};
  for (const Value* input : graph.inputs()) {
    plan.has_free_sizes |= input->rank() > 1 && !is_static(std::span(input->shape).subspan(1));
  }
  if (device.interprets()) {
    list_nodes(plan, *device.kernels().back());
    return plan;
  }
  const Selector selector(device.kernels(), options);
  const Choices choices = choose_layouts(plan.graph, selector);
  line_up_chains(plan.graph, choices);
  const Places places = choose_places(plan, choices);
  add_steps(plan, choices, places, selector);
  device.adapt(plan);
  if (options.fuse) device.fuse(plan);
  hoist_shrinking_steps(plan);
  lay_out_arena(plan);
  return plan;
}

}  // namespace dwell
