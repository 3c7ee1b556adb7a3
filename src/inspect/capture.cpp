#include "inspect/capture.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/alignment.h"
#include "inspect/step_list.h"
#include "ops/copy.h"
#include "ops/interpret.h"
#include "ops/known.h"
#include "plan/elements.h"
#include "runtime/run.h"

namespace dwell {
namespace {

/// The contents of the buffers that are outputs or in the arena, and nothing for the others.
std::vector<Tensor> run_without_arena(const CompiledModel& model, const CompiledPlan& compiled,
                                      std::span<const Tensor> inputs) {
  const Plan& plan = compiled.plan;
  Plan open{.precision = plan.precision,
            .threads = plan.threads,
            .has_free_sizes = plan.has_free_sizes,
            .buffers = plan.buffers,
            .steps = plan.steps};
  std::vector<Tensor> contents(plan.buffers.size());
  std::vector<Tensor> outputs;
  for (size_t index = 0; Buffer & buffer : open.buffers) {
    Tensor& memory = contents[index++];
    if (buffer.home != Buffer::Home::arena && buffer.home != Buffer::Home::output) continue;
    buffer.home = Buffer::Home::output;
    buffer.place = std::ssize(outputs);
    memory = outputs.emplace_back(DType::u8, Shape{round_up(buffer.bytes, kCacheLine)});
  }
  RunContext context;
  model.plans().compile(open, compiled.backend)->run({inputs, outputs}, context);
  return contents;
}

Tensor gather(const Descriptor& tensor, const Tensor& buffer) {
  Tensor dense(tensor.dtype, tensor.shape);
  copy_elements(tensor, buffer.data(),
                Descriptor::dense(tensor.dtype, tensor.shape, Layout::planar), dense.data());
  return dense;
}

Capture describe(const Value& value) {
  return {value.name, value.quantization,
          value.producer != nullptr ? value.producer->sources : std::vector<std::string>()};
}

std::vector<Capture> capture_plan(const CompiledModel& model, const CompiledPlan& compiled,
                                  std::span<const Tensor> inputs, std::span<const size_t> numbers) {
  const Plan& plan = compiled.plan;
  const std::vector<Tensor> contents = run_without_arena(model, compiled, inputs);
  std::vector<Capture> captures;
  std::vector<const Value*> values;
  std::unordered_set<const Value*> seen;
  std::unordered_map<int, size_t> writer_of;
  const auto add = [&](const Value* value, const Descriptor& tensor) {
    if (!writer_of.contains(tensor.buffer) ||
        plan.buffers[tensor.buffer].home == Buffer::Home::fused || value->producer == nullptr ||
        !seen.insert(value).second) {
      return;
    }
    values.push_back(value);
    Capture& capture = captures.emplace_back(describe(*value));
    capture.stored = gather(tensor, contents[tensor.buffer]);
    capture.step = numbers[writer_of.at(tensor.buffer)];
  };
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Call& call : plan.steps[step].calls) {
      // No call writes a view or a Concat, so those show only as inputs.
      for (size_t index = 0; const Descriptor& input : call.inputs) {
        add(call.node->inputs[index++], input);
      }
      for (size_t index = 0; const Descriptor& output : call.outputs) {
        writer_of[output.buffer] = step;
        add(call.node->outputs[index++], output);
      }
    }
  }
  for (size_t index = 0; Tensor & tensor : interpret_values(plan.graph, values, inputs)) {
    captures[index++].interpreted = std::move(tensor);
  }
  return captures;
}

std::vector<Capture> capture_nodes(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<const Value*> values;
  for (const Node* node : varying_nodes(graph)) {
    values.insert(values.end(), node->outputs.begin(), node->outputs.end());
  }
  std::vector<Capture> captures;
  for (const Tensor& tensor : interpret_values(graph, values, inputs)) {
    Capture& capture = captures.emplace_back(describe(*values[captures.size()]));
    capture.stored = capture.interpreted = duplicate(tensor);
  }
  return captures;
}

/// The images of one round.
std::vector<Tensor> inputs_of(const RegionVisit& visit, int64_t round) {
  std::vector<Tensor> inputs(
      visit.inputs.begin(), visit.inputs.end() - static_cast<ptrdiff_t>(visit.region.fixed_inputs));
  const BatchPart& part = visit.part;
  for (Tensor& input : inputs) {
    if (part.images == 0) break;
    Shape shape = input.shape();
    const Shape pitches = dense_pitches(shape);
    shape[0] = part.images;
    input = copy_strided(input, shape, pitches,
                         (part.first_image + (round * part.images)) * pitches[0]);
  }
  return inputs;
}

/// Joins the captures of a batch's rounds. The plans of its parts may store different tensors, and
/// what some of them hide stays too short to pass for one of the file's.
class BatchJoiner {
 public:
  void add(std::vector<Capture> round) {
    std::map<Key, int> repeats;
    for (Capture& capture : round) {
      if (capture.stored.shape().empty()) continue;
      const Shape& shape = capture.stored.shape();
      const Key key = {capture.name, capture.sources, capture.stored.dtype(),
                       Shape(shape.begin() + 1, shape.end())};
      rounds_[{key, repeats[key]++}].push_back(std::move(capture));
    }
  }

  void move_to(std::vector<Capture>& captures) {
    for (auto& entry : std::exchange(rounds_, {})) {
      const std::vector<Capture>& rounds = entry.second;
      Capture& whole = captures.emplace_back(rounds.front());
      for (const auto member : {&Capture::stored, &Capture::interpreted}) {
        std::vector<Tensor> parts;
        parts.reserve(rounds.size());
        for (const Capture& round : rounds) parts.push_back(round.*member);
        whole.*member = concatenate(parts, 0);
      }
    }
  }

 private:
  using Key = std::tuple<std::string, std::vector<std::string>, DType, Shape>;
  std::map<std::pair<Key, int>, std::vector<Capture>> rounds_;
};

}  // namespace

CapturedRun capture_run(const Model& model, std::span<const Tensor> inputs) {
  const CompiledModel& compiled = CompiledModel::of(model);
  const auto is_outermost = [&](const Region& region) {
    return std::ranges::any_of(compiled.regions().regions,
                               [&](const Region& each) { return &each == &region; });
  };
  CapturedRun run;
  StepList steps(compiled);
  BatchJoiner batch;
  const RegionVisitor capture = [&](const RegionVisit& visit) {
    const std::vector<size_t> numbers = steps.add(visit);
    if (!visit.compiled || !is_outermost(visit.region)) return;
    if (visit.part.first_image == 0) batch.move_to(run.tensors);
    for (int64_t round = 0; round < visit.part.rounds; ++round) {
      std::vector<Capture> captures =
          compiled.backend().device->interprets()
              ? capture_nodes(visit.compiled->plan.graph, inputs_of(visit, round))
              : capture_plan(compiled, *visit.compiled, inputs_of(visit, round), numbers);
      if (visit.part.images > 0) {
        batch.add(std::move(captures));
      } else {
        std::ranges::move(captures, std::back_inserter(run.tensors));
      }
    }
  };
  run.outputs = run_model(compiled, inputs, {}, &capture);
  batch.move_to(run.tensors);
  return run;
}

std::vector<Tensor> interpret_values(const Graph& graph, std::span<const Value* const> values,
                                     std::span<const Tensor> inputs) {
  Graph copy = graph.clone();
  std::unordered_map<const Value*, Value*> twins;
  const auto pair_up = [&](const std::vector<Value*>& own, const std::vector<Value*>& copied) {
    for (size_t index = 0; index < own.size(); ++index) twins[own[index]] = copied[index];
  };
  pair_up(graph.inputs(), copy.inputs());
  for (auto twin = copy.nodes().begin(); const Node& node : graph.nodes())
    pair_up(node.outputs, twin++->outputs);
  std::vector<Output> outputs;
  outputs.reserve(values.size());
  for (const Value* value : values) outputs.push_back({value->name, twins.at(value)});
  copy.set_outputs(std::move(outputs));
  return interpret(copy, inputs);
}

}  // namespace dwell
