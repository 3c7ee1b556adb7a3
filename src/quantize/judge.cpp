#include "quantize/judge.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formats/onnx/body.h"
#include "inspect/files.h"
#include "ops/math/cast.h"
#include "quantize/layers.h"

namespace dwell::quantizer {
namespace {

using Tensors = std::unordered_set<std::string_view>;

bool only_rearranges(const onnx::NodeProto& node) {
  return is_any(node,
                {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"});
}

/// Whether the tensor is cut or clamped out of a concatenation or of a sigmoid's scores.
bool is_cut_from_parts(const Network& network, std::string_view tensor) {
  const onnx::NodeProto* node = network.producer(tensor);
  while (node != nullptr &&
         (only_rearranges(*node) || is_any(*node, {"Clip", "Gather", "Relu", "Slice", "Split"}))) {
    node = network.producer(node->inputs[0]);
  }
  return node != nullptr && is_any(*node, {"Concat", "Sigmoid"});
}

/// Such a constant would swell the spread that errors are measured by.
bool adds_mask(const Network& network, const onnx::NodeProto& node) {
  constexpr float kMasked = -1000;
  return is_any(node, {"Add"}) && std::ranges::any_of(node.inputs, [&](std::string_view input) {
           const std::optional<Tensor> constant = network.weights(input);
           return constant && std::ranges::any_of(constant->elements<float>(),
                                                  [](float offset) { return offset <= kMasked; });
         });
}

/// What to judge in place of a tensor. Nothing if it can be judged itself.
std::vector<std::string_view> tensors_behind(const Network& network, const Tensors& chosen,
                                             std::string_view tensor) {
  const onnx::NodeProto* node = network.producer(tensor);
  if (node == nullptr) return {};
  if (chosen.contains(tensor) || !network.is_activation(tensor) || is_any(*node, {"Concat"}) ||
      adds_mask(network, *node)) {
    return onnx::names_read_by(*node);
  }
  if (only_rearranges(*node) || is_any(*node, {"LogSoftmax", "Softmax"}) ||
      is_cut_from_parts(network, tensor)) {
    return {node->inputs[0]};
  }
  return {};
}

std::set<std::string_view> parts_of(const Network& network, const Tensors& chosen,
                                    std::string_view output) {
  std::set<std::string_view> parts;
  Tensors seen;
  for (std::vector pending = {output}; !pending.empty();) {
    const std::string_view tensor = pending.back();
    pending.pop_back();
    // A sequence has no shape, and is not known to vary.
    const bool is_fixed = network.shape(tensor) != nullptr && !network.varies(tensor);
    if (is_fixed || !seen.insert(tensor).second) continue;
    const std::vector<std::string_view> behind = tensors_behind(network, chosen, tensor);
    if (behind.empty() && network.is_activation(tensor)) parts.insert(tensor);
    pending.insert(pending.end(), behind.begin(), behind.end());
  }
  return parts;
}

/// Whether a layer, with or without a bias of its own, or a pool makes it. An embedding mostly
/// comes from a norm.
bool may_be_logits(const Network& network, std::string_view tensor) {
  const onnx::NodeProto* node = network.producer(tensor);
  return node != nullptr && (is_layer(*node) || is_any(*node, {"Add", "GlobalAveragePool"}));
}

bool is_one_row(const Tensor& tensor) {
  return tensor.size() > 1 && std::ranges::count(tensor.shape(), tensor.size()) == 1;
}

auto best_class(const Tensor& scores) {
  const std::span<const float> all = scores.elements<float>();
  return std::ranges::max_element(all) - all.begin();
}

/// Sums over the elements of one part, in all samples.
class ErrorSum {
 public:
  void add(const Tensor& actual, const Tensor& expected) {
    if (actual.shape() != expected.shape()) {
      error_ = HUGE_VAL;
      return;
    }
    const float* next = actual.elements<float>().data();
    for (const double wanted : expected.elements<float>()) {
      const double found = *next++;
      if (!std::isfinite(wanted)) continue;
      error_ += std::isfinite(found) ? (found - wanted) * (found - wanted) : HUGE_VAL;
      // Welford's update, which keeps a small spread around a large mean.
      const double step = wanted - mean_;
      mean_ += step / ++count_;
      spread_ += step * (wanted - mean_);
    }
  }
  double relative() const { return error_ == 0 ? 0 : std::sqrt(error_ / spread_); }

 private:
  double error_ = 0;
  double count_ = 0;
  double mean_ = 0;
  double spread_ = 0;
};

}  // namespace

Judge::Judge(const Network& network, const ModelFile& source, std::vector<Feed> samples,
             const Workers& workers)
    : samples_(std::move(samples)), workers_(workers) {
  const Tensors chosen = chosen_tensors(network);
  for (const onnx::ValueInfoProto& info : network.proto().graph.outputs) {
    Output& output = outputs_.emplace_back(Output{std::string(info.name)});
    for (const std::string_view part : parts_of(network, chosen, info.name)) {
      output.parts.push_back(std::ranges::find(parts_, part) - parts_.begin());
      if (output.parts.back() == parts_.size()) parts_.emplace_back(part);
    }
  }
  expected_ = run(load_keeping_files(source, workers.load_options(parts_)), samples_.size());
  for (Output& output : outputs_) {
    output.is_classifier =
        output.parts.size() == 1 && may_be_logits(network, parts_[output.parts[0]]) &&
        std::ranges::all_of(expected_,
                            [&](auto& parts) { return is_one_row(parts[output.parts[0]]); });
  }
}

Judge::Results Judge::run(const Model& model, size_t count) const {
  Results results(count);
  workers_.for_each(count, [&](size_t sample) {
    for (const Tensor& part : model(samples_[sample]))
      results[sample].push_back(cast(part, DType::f32));
  });
  return results;
}

std::vector<OutputError> Judge::measure(std::string_view file, size_t count) const {
  const Results actual = run(workers_.load(file, parts_), count);
  std::vector<ErrorSum> sums(parts_.size());
  workers_.for_each(parts_.size(), [&](size_t part) {
    for (size_t sample = 0; sample < count; ++sample) {
      sums[part].add(actual[sample][part], expected_[sample][part]);
    }
  });
  std::vector<OutputError> errors;
  for (const Output& output : outputs_) {
    OutputError& found = errors.emplace_back(OutputError{output.name});
    for (const size_t part : output.parts)
      found.error = std::max(found.error, sums[part].relative());
    if (!output.is_classifier) continue;
    double agreeing = 0;
    for (size_t sample = 0, part = output.parts[0]; sample < count; ++sample) {
      agreeing += best_class(actual[sample][part]) == best_class(expected_[sample][part]) ? 1 : 0;
    }
    found.agreement = agreeing / static_cast<double>(count);
  }
  return errors;
}

}  // namespace dwell::quantizer
