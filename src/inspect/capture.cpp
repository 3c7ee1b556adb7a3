#include "inspect/capture.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/alignment.h"
#include "ops/interpret.h"
#include "plan/elements.h"

namespace dwell {
namespace {

Shape whole_shape(Shape part, int64_t rounds) {
  if (rounds > 1 && !part.empty()) part[0] *= rounds;
  return part;
}

Tensor part_of(const Tensor& whole, const Shape& shape, int64_t round, int64_t rounds) {
  const auto* bytes = static_cast<const std::byte*>(whole.data());
  return Tensor::borrow(whole.dtype(), shape, bytes + whole.byte_size() / rounds * round);
}

/// Returns the graph's outputs, and then the contents of the buffers that were in the arena.
std::vector<Tensor> run_without_arena(const Planned& planned, std::span<const Tensor> inputs) {
  Plan& plan = planned.plan;
  std::vector<Output> outputs = plan.graph.outputs();
  std::vector<Tensor> memory;
  memory.reserve(plan.buffers.size());
  for (const Output& output : outputs) {
    memory.emplace_back(output.value->dtype, whole_shape(output.value->shape, plan.rounds));
  }
  for (Buffer& buffer : plan.buffers) {
    if (buffer.home != Buffer::Home::arena) continue;
    buffer.home = Buffer::Home::output;
    buffer.place = std::ssize(memory);
    memory.emplace_back(DType::u8, Shape{plan.rounds, round_up(buffer.bytes, kCacheLine)});
  }
  // A device counts the outputs, and takes their sizes from the memory that it is given.
  outputs.resize(memory.size(), outputs.front());
  plan.graph.set_outputs(std::move(outputs));
  planned.device.compile(plan)->run(inputs, memory, {});
  return memory;
}

Tensor gather(const Descriptor& tensor, const Tensor& buffer, int64_t rounds) {
  Tensor whole(tensor.dtype, whole_shape(tensor.shape, rounds));
  const Descriptor dense = Descriptor::dense(tensor.dtype, tensor.shape, Layout::planar);
  for (int64_t round = 0; round < rounds; ++round) {
    copy_elements(tensor, part_of(buffer, {}, round, rounds).data(), dense,
                  part_of(whole, {}, round, rounds).data());
  }
  return whole;
}

/// Fills in `interpreted`, a part of the batch at a time.
void interpret_parts(Plan& plan, std::span<Value* const> values, std::span<const Tensor> inputs,
                     std::span<Capture> captures) {
  for (size_t index = 0; const Value* value : values) {
    captures[index++].interpreted = Tensor(value->dtype, whole_shape(value->shape, plan.rounds));
  }
  for (int64_t round = 0; round < plan.rounds; ++round) {
    std::vector<Tensor> parts;
    for (size_t index = 0; const Value* input : plan.graph.inputs()) {
      parts.push_back(part_of(inputs[index++], input->shape, round, plan.rounds));
    }
    for (size_t index = 0; const Tensor& part : interpret_values(plan.graph, values, parts)) {
      Tensor place = part_of(captures[index++].interpreted, {}, round, plan.rounds);
      std::copy_n(static_cast<const std::byte*>(part.data()), part.byte_size(),
                  static_cast<std::byte*>(place.data()));
    }
  }
}

std::vector<Capture> capture_plan(const Planned& planned, std::span<const Tensor> inputs) {
  Plan& plan = planned.plan;
  const std::vector<Tensor> memory = run_without_arena(planned, inputs);
  std::vector<Capture> captures;
  std::vector<Value*> values;
  std::unordered_set<const Value*> seen;
  std::unordered_map<int, size_t> writer_of;
  const auto add = [&](Value* value, const Descriptor& tensor) {
    if (!writer_of.contains(tensor.buffer) || (plan.rounds > 1 && tensor.shape.empty())) return;
    const Buffer& buffer = plan.buffers[tensor.buffer];
    if (buffer.home != Buffer::Home::output || !seen.insert(value).second) return;
    values.push_back(value);
    captures.push_back({.value = value,
                        .stored = gather(tensor, memory[buffer.place], plan.rounds),
                        .step = writer_of.at(tensor.buffer)});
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
  interpret_parts(plan, values, inputs, captures);
  return captures;
}

}  // namespace

std::vector<Capture> capture_tensors(Probe& probe, std::span<const Tensor> inputs) {
  if (const std::optional<Planned> planned = probe.runner->planned()) {
    return capture_plan(*planned, inputs);
  }
  std::vector<Value*> values;
  for (const Node* node : varying_nodes(probe.graph)) {
    values.insert(values.end(), node->outputs.begin(), node->outputs.end());
  }
  std::vector<Capture> captures;
  for (size_t index = 0; const Tensor& tensor : interpret_values(probe.graph, values, inputs)) {
    captures.push_back({.value = values[index++], .stored = tensor, .interpreted = tensor});
  }
  return captures;
}

std::vector<Tensor> interpret_values(Graph& graph, std::span<Value* const> values,
                                     std::span<const Tensor> inputs) {
  std::vector<Output> outputs;
  outputs.reserve(values.size());
  for (Value* value : values) outputs.push_back({value->name, value});
  graph.set_outputs(std::move(outputs));
  return interpret(graph, inputs);
}

}  // namespace dwell
