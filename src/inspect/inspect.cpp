#include "inspect/inspect.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <unordered_map>

#include "base/errors.h"
#include "inspect/files.h"
#include "inspect/step_list.h"
#include "ops/known.h"
#include "ops/math/elementwise.h"
#include "ops/math/quantize.h"
#include "ops/shape/reshape.h"
#include "plan/selector.h"
#include "runtime/run.h"

namespace dwell {
namespace {

std::string type_of(const Value& value) {
  return text(name_of(value.dtype), " ", value.has_shape ? to_string(value.shape) : "[...]");
}

std::string operation_of(const Node& node) {
  if (node.as<Elementwise>() == nullptr) return std::string(node.op->name());
  const std::string program = node.op->describe();
  return program.substr(0, program.find_first_of("( "));
}

/// Readers put these around an operator to give it Dwell's layout and types.
bool is_wrapping(const Node& node) {
  return is_rearrangement(node) || node.as<Quantize>() != nullptr ||
         node.as<Dequantize>() != nullptr;
}

/// A node of the file may have been read as several in a row.
std::vector<FileNode> list_nodes(const Graph& graph) {
  std::vector<FileNode> entries;
  std::unordered_map<const Value*, size_t> entry_of;
  for (const Value* input : graph.inputs()) {
    entry_of[input] = entries.size();
    entries.push_back({.name = input->name, .operation = "input", .result = type_of(*input)});
  }
  const Node* shown = nullptr;
  for (const Node* node : varying_nodes(graph)) {
    if (shown == nullptr || shown->sources != node->sources) {
      entries.push_back({.name = node->sources.empty() ? "" : node->sources.front()});
      shown = node;
    }
    if (is_wrapping(*shown) && !is_wrapping(*node)) shown = node;
    FileNode& entry = entries.back();
    entry.operation = operation_of(*shown);
    entry.attributes = shown->op->describe();
    entry.result = type_of(*node->output());
    for (const Value* input : node->inputs) {
      const auto found = entry_of.find(input);
      if (found != entry_of.end() && found->second + 1 < entries.size()) {
        entry.inputs.push_back(found->second);
      }
    }
    for (const Value* output : node->outputs) entry_of[output] = entries.size() - 1;
  }
  return entries;
}

/// Empty for a kernel that serves other operators.
std::string why_not(const Kernel& kernel, const Call& call, Precision precision) {
  const bool has_layout = std::ranges::count(kernel.layouts(), call.layout) > 0;
  const Request request{*call.node, has_layout ? call.layout : kernel.layouts()[0], precision};
  if (!can_lie_in(*call.node, request.layout)) return {};
  if (std::optional<std::string> refusal = kernel.refusal(request)) return *std::move(refusal);
  const double ratio =
      kernel.cost(request) / call.kernel->cost({*call.node, call.layout, precision});
  const std::string estimate = text("estimated at ", std::fixed,
                                    std::setprecision(ratio < 2 ? 2 : 1), ratio, " times the cost");
  return has_layout ? estimate : text(estimate, ", before reordering to ", name_of(request.layout));
}

CallDetail describe_call(const Call& call, const CompiledPlan& planned) {
  CallDetail detail{
      .kernel = call.kernel->name(),
      .operation = text(call.node->op->name(), " ", call.node->op->describe()),
      .layout = std::string(name_of(call.layout)),
      .output_shape = call.outputs[0].shape,
      .is_hidden = planned.plan.buffers[call.outputs[0].buffer].home == Buffer::Home::fused};
  const std::span kernels = planned.backend.device->kernels();
  for (const Kernel* kernel : kernels.first(kernels.size() - 1)) {
    const std::string reason = why_not(*kernel, call, planned.plan.precision);
    if (kernel == call.kernel || reason.empty()) continue;
    const auto same = std::ranges::find(detail.rejections, reason, &Rejection::reason);
    Rejection& rejection =
        same != detail.rejections.end() ? *same : detail.rejections.emplace_back(Rejection{reason});
    rejection.kernels.push_back(kernel->name());
  }
  return detail;
}

bool reads(const Step& step, int buffer) {
  return std::ranges::any_of(step.calls, [&](const Call& call) {
    return std::ranges::count(call.inputs, buffer, &Descriptor::buffer) > 0;
  });
}

std::string why_apart(const CompiledPlan& planned, size_t index, std::span<const size_t> numbers) {
  const std::vector<Step>& steps = planned.plan.steps;
  const int result = steps[index].calls.back().outputs[0].buffer;
  size_t reader = index + 1;
  while (reader < steps.size() && !reads(steps[reader], result)) ++reader;
  if (reader == steps.size()) return {};
  if (!planned.backend.options.fuse) return "DWELL_NO_FUSION is set";
  if (reader > index + 1) return text("other steps run before its reader, step ", numbers[reader]);
  return planned.backend.device->why_apart(planned.plan, index);
}

std::vector<ArenaBlock> list_blocks(const Plan& plan, std::span<const size_t> numbers) {
  std::map<int, ArenaBlock> by_buffer;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const auto touch = [&](const Descriptor& tensor) {
      if (tensor.buffer < 0 || plan.buffers[tensor.buffer].home != Buffer::Home::arena) return;
      const Buffer& buffer = plan.buffers[tensor.buffer];
      const ArenaBlock block{
          .first_step = numbers[step], .offset = buffer.place, .bytes = buffer.bytes};
      by_buffer.try_emplace(tensor.buffer, block).first->second.last_step = numbers[step];
    };
    for_each_tensor(plan.steps[step], touch);
  }
  std::vector<ArenaBlock> blocks;
  blocks.reserve(by_buffer.size());
  for (const auto& [buffer, block] : by_buffer) blocks.push_back(block);
  return blocks;
}

}  // namespace

Inspection inspect(const Model& model, std::span<const Tensor> inputs) {
  Graph graph = graph_as_read(model);
  for (size_t index = 0; Value * input : graph.inputs()) {
    input->shape = inputs[index++].shape();
    input->has_shape = true;
  }
  graph.infer();
  Inspection inspection{.nodes = list_nodes(graph)};
  const CompiledModel& compiled = CompiledModel::of(model);
  if (compiled.backend().device->interprets()) return inspection;

  StepList steps(compiled);
  const RegionVisitor describe = [&](const RegionVisit& visit) {
    const size_t known = inspection.steps.size();
    const std::vector<size_t> numbers = steps.add(visit);
    inspection.steps.resize(steps.explanation().steps.size());
    if (!visit.compiled || inspection.steps.size() == known) return;
    for (size_t index = 0; const Step& step : visit.compiled->plan.steps) {
      StepDetail& detail = inspection.steps[numbers[index]] = {};
      for (const Call& call : step.calls)
        detail.calls.push_back(describe_call(call, *visit.compiled));
      detail.why_apart = why_apart(*visit.compiled, index++, numbers);
    }
    std::ranges::copy(list_blocks(visit.compiled->plan, numbers),
                      std::back_inserter(inspection.arena));
  };
  run_model(compiled, inputs, {}, &describe);
  return inspection;
}

}  // namespace dwell
