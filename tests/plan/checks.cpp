#include "plan/checks.h"

#include <algorithm>
#include <map>

#include "ops/interpret.h"
#include "plan/fake_device.h"
#include "support/compare.h"
#include "support/random.h"

namespace dwell::test {
namespace {

struct Lifetime {
  size_t first = 0;
  size_t last = 0;
};

std::map<int, Lifetime> arena_lifetimes(const Plan& plan) {
  std::map<int, Lifetime> lifetimes;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Call& call : plan.steps[step].calls) {
      for (const auto* tensors : {&call.inputs, &call.outputs}) {
        for (const Descriptor& tensor : *tensors) {
          if (tensor.buffer < 0 || plan.buffers[tensor.buffer].home != Buffer::Home::arena)
            continue;
          lifetimes.try_emplace(tensor.buffer, Lifetime{step}).first->second.last = step;
        }
      }
    }
  }
  return lifetimes;
}

/// Whether the step reads `from` only in its last call, element for element as it writes `to`.
bool overwrites_safely(const Step& step, int from, int to) {
  int64_t reads = 0;
  for (const Call& call : step.calls) {
    reads += std::ranges::count(call.inputs, from, &Descriptor::buffer);
  }
  const Call& call = step.calls.back();
  const Descriptor& output = call.outputs[0];
  const auto input = std::ranges::find(call.inputs, from, &Descriptor::buffer);
  if (reads != 1 || input == call.inputs.end() || output.buffer != to) return false;
  const auto index = static_cast<int>(input - call.inputs.begin());
  if (!call.kernel->may_overwrite({*call.node, call.layout}, index)) return false;
  if (input->shape != output.shape || input->offset != output.offset) return false;
  for (size_t axis = 0; axis < output.shape.size(); ++axis) {
    const bool is_used = output.shape[axis] > (axis == 1 ? output.block : 1);
    if (is_used && input->pitches[axis] != output.pitches[axis]) return false;
  }
  return true;
}

void check_arena(const Plan& plan) {
  EXPECT_LE(plan.live_bytes, plan.arena_bytes);
  const std::map<int, Lifetime> lifetimes = arena_lifetimes(plan);
  for (const auto& [index, life] : lifetimes) {
    const Buffer& buffer = plan.buffers[index];
    EXPECT_EQ(buffer.place % 64, 0);
    ASSERT_LE(buffer.place + buffer.bytes, plan.arena_bytes);
    for (const auto& [later_index, later_life] : lifetimes) {
      const Buffer& later = plan.buffers[later_index];
      if (later_index == index || later_life.first < life.first || later_life.first > life.last ||
          later.place >= buffer.place + buffer.bytes || buffer.place >= later.place + later.bytes) {
        continue;
      }
      EXPECT_TRUE(later_life.first == life.last && later.place == buffer.place &&
                  overwrites_safely(plan.steps[life.last], index, later_index))
          << "buffers " << index << " and " << later_index << " overlap while both are live";
    }
  }
}

}  // namespace

std::vector<std::string> kernel_names(const Plan& plan) {
  std::vector<std::string> names;
  for (const Step& step : plan.steps) {
    std::string& name = names.emplace_back();
    for (const Call& call : step.calls) name += (name.empty() ? "" : "+") + call.kernel->name();
  }
  return names;
}

Plan checked_plan(const Graph& graph, const PlanOptions& options, bool fuses) {
  Random random(1);
  std::vector<Shape> shapes;
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs()) {
    shapes.push_back(input->shape);
    inputs.push_back(random.tensor(input->dtype, input->shape));
  }
  FakeDevice device(fuses);
  Plan plan = make_plan(graph, {shapes}, device, options);
  check_arena(plan);

  const std::vector<Tensor> expected = interpret(graph, inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(expected.size());
  for (const Tensor& output : expected) {
    outputs.push_back(random.tensor(output.dtype(), output.shape()));
  }
  RunContext context;
  device.compile(plan)->run({inputs, outputs}, context);
  for (size_t index = 0; index < outputs.size(); ++index) {
    EXPECT_TRUE(matches(outputs[index], expected[index], 0)) << "output " << index;
  }
  return plan;
}

}  // namespace dwell::test
