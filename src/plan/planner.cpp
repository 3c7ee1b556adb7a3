#include "plan/planner.h"

#include <algorithm>
#include <utility>

#include "ops/interpret.h"
#include "plan/arena.h"
#include "plan/batches.h"
#include "plan/layouts.h"
#include "plan/order.h"
#include "plan/places.h"
#include "plan/selector.h"
#include "plan/steps.h"

namespace dwell {
namespace {

Plan plan_whole(const Graph& graph, std::span<const Shape> input_shapes, const Device& device,
                const PlanOptions& options) {
  Plan plan{.graph = specialize(graph, input_shapes), .precision = options.precision};
  for (const Value* input : graph.inputs()) {
    plan.has_free_sizes |= input->rank() > 1 && !is_static(std::span(input->shape).subspan(1));
  }
  const Selector selector(device.kernels(), options);
  const Choices choices = choose_layouts(plan.graph, selector);
  const Places places = choose_places(plan, choices);
  add_steps(plan, choices, places, selector);
  device.adapt(plan);
  if (options.fuse) device.fuse(plan);
  hoist_shrinking_steps(plan);
  lay_out_arena(plan);
  return plan;
}

}  // namespace

Plan make_plan(const Graph& graph, std::span<const Shape> input_shapes, const Device& device,
               const PlanOptions& options) {
  const int64_t batch = input_shapes.empty() || input_shapes[0].empty() ? 0 : input_shapes[0][0];
  // An empty array may claim any number of images, and each would take a round.
  const auto has_batch = [&](const Shape& shape) {
    return !shape.empty() && shape[0] == batch && std::ranges::count(shape, 0) == 0;
  };
  const std::optional<int64_t> room = device.cached_arena_bytes();
  if (!room || batch < 2 || !std::ranges::all_of(input_shapes, has_batch) ||
      !splits_by_image(graph)) {
    return plan_whole(graph, input_shapes, device, options);
  }
  const auto plan_part = [&](int64_t images) {
    std::vector<Shape> shapes(input_shapes.begin(), input_shapes.end());
    for (Shape& shape : shapes) shape[0] = images;
    Plan plan = plan_whole(graph, shapes, device, options);
    plan.rounds = batch / images;
    return plan;
  };
  Plan single = plan_part(1);
  int64_t images = std::clamp<int64_t>(*room / std::max<int64_t>(single.arena_bytes, 1), 1, batch);
  while (batch % images != 0) --images;
  return images == 1 ? std::move(single) : plan_part(images);
}

}  // namespace dwell
