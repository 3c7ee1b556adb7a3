#include "runtime/preview.h"

#include <algorithm>
#include <optional>

#include "ops/control/branch.h"

namespace dwell {
namespace {

/// Nothing if the shape is not known, and a tensor without data if only the elements are not.
using Known = std::optional<Tensor>;

bool has_elements(const Tensor& tensor) { return tensor.data() != nullptr || tensor.size() == 0; }

class Previewer {
 public:
  Previewer(const CompiledModel& model, const RegionVisitor& visit)
      : model_(model), visit_(visit) {}

  void walk(const RegionSequence& sequence, std::vector<Known> slots, bool is_body) const {
    slots.resize(sequence.slot_count);
    for (const auto& [slot, tensor] : sequence.constants) slots[slot] = tensor;
    for (const Region& region : sequence.regions) {
      if (region.unplanned != nullptr) {
        walk_unplanned(region, slots);
        continue;
      }
      try {
        if (plan(region, slots)) continue;
      } catch (const InputError&) {
        // No run need ever come here with these shapes.
        if (!is_body) throw;
      }
      visit_({region});
    }
  }

 private:
  void walk_unplanned(const Region& region, const std::vector<Known>& slots) const {
    const auto* control = region.unplanned->as<ControlFlow>();
    if (control == nullptr) return visit_({region});
    std::vector<Known> inputs(control->bodies[0]->inputs().size() - control->captured_count());
    for (const size_t slot : std::span(region.inputs).last(control->captured_count())) {
      inputs.push_back(slots[slot]);
    }
    const Known& condition = slots[region.inputs[0]];
    if (region.unplanned->as<Branch>() != nullptr && condition && condition->size() == 1 &&
        has_elements(*condition)) {
      return walk(region.bodies[Branch::side_for(*condition)], inputs, true);
    }
    for (const RegionSequence& body : region.bodies) walk(body, inputs, true);
  }

  static std::optional<std::vector<Tensor>> known_inputs(const Region& region,
                                                         const std::vector<Known>& slots) {
    std::vector<Tensor> inputs;
    for (const Value* input : region.graph.inputs()) {
      if (const Known& known = slots[region.inputs[inputs.size()]]) {
        inputs.push_back(*known);
      } else if (input->has_shape && is_static(input->shape)) {
        inputs.emplace_back(input->dtype, input->shape, nullptr);
      } else {
        return std::nullopt;
      }
    }
    if (!std::ranges::all_of(std::span(inputs).last(region.fixed_inputs), has_elements))
      return std::nullopt;
    return inputs;
  }

  /// Whether enough was known.
  bool plan(const Region& region, std::vector<Known>& slots) const {
    const std::optional<std::vector<Tensor>> inputs = known_inputs(region, slots);
    if (!inputs) return false;
    const int threads = model_.backend_for(region).device->threads();
    for (const BatchPart& part : model_.parts_of(region, *inputs)) {
      if (part.rounds == 0) continue;
      const auto compiled =
          model_.plan_for({region, *inputs, part.images, part.is_side_by_side ? 1 : threads});
      visit_({region, compiled, part});
      for (size_t index = 0; const size_t slot : region.outputs) {
        const Value& output = *compiled->plan.graph.outputs()[index++].value;
        Shape shape = output.shape;
        if (part.images > 0) shape[0] = inputs->front().shape()[0];
        slots[slot] = output.constant.value_or(Tensor(output.dtype, std::move(shape), nullptr));
      }
    }
    return true;
  }

  const CompiledModel& model_;
  const RegionVisitor& visit_;
};

}  // namespace

void preview(const CompiledModel& model, std::span<const Shape> shapes,
             const RegionVisitor& visit) {
  std::vector<Known> inputs;
  for (const TensorInfo& info : model.signature().inputs()) {
    inputs.emplace_back(Tensor(info.dtype, shapes[inputs.size()], nullptr));
  }
  Previewer(model, visit).walk(model.regions(), std::move(inputs), false);
}

}  // namespace dwell
