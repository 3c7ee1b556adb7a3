#include "inspect/trace.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "graph/tensors.h"
#include "inspect/capture.h"
#include "inspect/files.h"
#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/math/quantize.h"
#include "plan/elements.h"

namespace dwell {
namespace {

// How far two forms of one tensor may be apart. The graph as read rounds its 8-bit layers in
// another way than their integer form does, and those steps add up.
constexpr double kSameFloats = 1e-4;
constexpr double kSameBytes = 0.25;

std::unordered_set<const Value*> values_before_a_quantize(std::span<const Node* const> nodes) {
  std::unordered_set<const Value*> values;
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->as<Quantize>() != nullptr || values.contains(node->output())) {
      values.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  return values;
}

/// The elements under the file's shape, in their order or with an image's channels moved last.
std::optional<Tensor> arrange(const Tensor& tensor, const Shape& shape, bool channels_last) {
  const Shape& own = tensor.shape();
  if (std::cmp_not_equal(tensor.size(), element_count(shape))) return std::nullopt;
  if (!channels_last) return tensor.reshaped(shape);
  if (own.size() != 4 || shape != Shape{own[0], own[2], own[3], own[1]}) return std::nullopt;
  Tensor result(DType::f32, shape);
  copy_elements(Descriptor::dense(DType::f32, own, Layout::planar), tensor.data(),
                Descriptor::dense(DType::f32, own, Layout::channels_last), result.data());
  return result;
}

struct Match {
  const FileTensor* tensor;
  bool channels_last;
  double error;
};

/// The file's tensors that are nearest to the captured one, among those of the same nodes.
std::vector<Match> best_matches(const Capture& capture, std::span<const FileTensor> tensors) {
  const Tensor interpreted = real_tensor(capture.interpreted, capture.quantization);
  std::vector<Match> matches;
  for (const FileTensor& tensor : tensors) {
    const bool is_related =
        tensor.name == capture.name || std::ranges::count(capture.sources, tensor.node) > 0;
    if (!is_related || (is_8bit(capture.stored.dtype()) && !tensor.can_be_asked)) continue;
    for (const bool channels_last : {false, true}) {
      if (const auto arranged = arrange(interpreted, tensor.plain.shape(), channels_last)) {
        matches.push_back({&tensor, channels_last, distance(*arranged, tensor.plain).relative});
      }
    }
  }
  if (matches.empty()) return matches;
  const double least = std::ranges::min(matches, {}, &Match::error).error;
  std::erase_if(matches, [&](const Match& match) { return match.error > least; });
  return matches;
}

}  // namespace

Tracer::Tracer(Model model, std::vector<Tensor> inputs)
    : model_(std::move(model)), inputs_(std::move(inputs)) {
  const Graph graph = graph_as_read(model_);
  const std::vector<const Node*> nodes = varying_nodes(graph);
  const std::unordered_set<const Value*> before_quantize = values_before_a_quantize(nodes);
  is_quantized_ = !before_quantize.empty();

  std::vector<const Value*> values;
  const auto add = [&](const std::string& name, const Value* value, bool is_output) {
    const Node* node = value->producer;
    const bool is_inner = node != nullptr && node->as<Dequantize>() == nullptr &&
                          is_float(value->dtype) && before_quantize.contains(value);
    values.push_back(value);
    tensors_.push_back({.name = name,
                        .node = node == nullptr || node->sources.empty() ? "" : node->sources[0],
                        .dtype = value->dtype,
                        .quantization = value->quantization,
                        .is_output = is_output,
                        .can_be_asked = !is_inner});
  };
  const auto visit = [&](const Value* value) {
    if (!value->is_output && !value->name.empty()) add(value->name, value, false);
    for (const Output& output : graph.outputs()) {
      if (output.value == value) add(output.name, value, true);
    }
  };
  std::ranges::for_each(graph.inputs(), visit);
  for (const Node* node : nodes) std::ranges::for_each(node->outputs, visit);
  for (size_t index = 0; const Tensor& stored : interpret_values(graph, values, inputs_)) {
    FileTensor& tensor = tensors_[index++];
    tensor.plain = real_tensor(stored, tensor.quantization);
  }
}

Readings Tracer::as_run(const Model& model) const {
  const CapturedRun run = capture_run(model, inputs_);
  Readings readings;
  std::map<const FileTensor*, double> errors;
  for (const Capture& capture : run.tensors) {
    for (const auto& [tensor, channels_last, error] : best_matches(capture, tensors_)) {
      double& least =
          errors.try_emplace(tensor, is_quantized_ ? kSameBytes : kSameFloats).first->second;
      if (error >= least) continue;
      least = error;
      const Tensor real = real_tensor(capture.stored, capture.quantization);
      readings[tensor->name] = {arrange(real, tensor->plain.shape(), channels_last).value(),
                                capture.step};
    }
  }
  // The outputs are those of the ordinary run, so that a fault in the arena shows too.
  for (const FileTensor& tensor : tensors_) {
    const auto output = std::ranges::find(model.outputs(), tensor.name, &TensorInfo::name);
    if (output != model.outputs().end()) {
      readings[tensor.name].values =
          real_tensor(run.outputs[output - model.outputs().begin()], tensor.quantization);
    } else if (std::ranges::count(model.inputs(), tensor.name, &TensorInfo::name) > 0) {
      readings[tensor.name] = {tensor.plain};
    }
  }
  return readings;
}

Readings Tracer::as_asked(LoadOptions options, std::span<const FileTensor* const> wanted) const {
  if (wanted.empty()) return {};
  for (const FileTensor* tensor : wanted) options.outputs.push_back(tensor->name);
  const Model asked = load_keeping_files(files_of(model_), options);
  Readings readings;
  for (size_t index = 0; const Tensor& output : asked(inputs_)) {
    const FileTensor& tensor = *wanted[index++];
    readings[tensor.name] = {real_tensor(output, tensor.quantization)};
  }
  return readings;
}

Tensor real_tensor(const Tensor& stored, const std::optional<Quantization>& quantization) {
  Tensor real = cast(stored, DType::f32);
  if (is_float(stored.dtype()) || !quantization || quantization->scales.size() != 1) return real;
  const auto zero_point = static_cast<float>(quantization->zero_points[0]);
  for (float& value : real.elements<float>())
    value = (value - zero_point) * quantization->scales[0];
  return real;
}

Distance distance(const Tensor& actual, const Tensor& expected) {
  double largest = 0;
  double error = 0;
  double norm = 0;
  const float* next = actual.elements<float>().data();
  for (const double wanted : expected.elements<float>()) {
    const double found = *next++;
    if (std::isfinite(wanted)) norm += wanted * wanted;
    if (found == wanted || (std::isnan(found) && std::isnan(wanted))) continue;
    const double apart = std::isfinite(found - wanted) ? std::abs(found - wanted) : HUGE_VAL;
    largest = std::max(largest, apart);
    error += apart * apart;
  }
  return {largest, error == 0 ? 0 : std::sqrt(error / norm)};
}

}  // namespace dwell
