// DETR and its kin: for each query, logits in one output, and in another a box's centre and size
// as shares of the input. The first DETR and YOLOS take a softmax whose last class is "nothing".
// Deformable DETR, RT-DETR, D-FINE and RF-DETR score each class by a sigmoid.
#include <algorithm>
#include <cmath>

#include "vision/decoders/candidates.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

struct DetrOutputs {
  size_t logits;
  size_t boxes;
};

/// The one output that passes the test. If several do, their names decide.
template <class Test>
std::optional<size_t> only_output(const DecodeRequest& request, Test test,
                                  std::initializer_list<std::string_view> words) {
  std::vector<size_t> found;
  for (size_t index = 0; index < request.outputs.size(); ++index) {
    const Shape& shape = request.outputs[index].shape();
    if (shape.size() == 3 && shape[0] == 1 && test(index, shape)) found.push_back(index);
  }
  if (found.size() > 1) {
    std::erase_if(found, [&](size_t index) { return !is_named_like(request.infos[index], words); });
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

std::optional<DetrOutputs> find_pair(const DecodeRequest& request, int64_t fewest_logits) {
  const auto boxes = only_output(request, [](size_t, const Shape& shape) { return shape[2] == 4; },
                                 {"box", "dets"});
  if (!boxes) return std::nullopt;
  const auto scores_queries = [&](size_t index, const Shape& shape) {
    return index != *boxes && shape[1] == request.outputs[*boxes].shape()[1] &&
           shape[2] >= fewest_logits;
  };
  const auto logits = only_output(request, scores_queries, {"logit", "label"});
  return logits ? std::optional(DetrOutputs{*logits, *boxes}) : std::nullopt;
}

/// Most queries find nothing, so some logits are far from 0 to 1.
std::string_view objection_to_pair(const DecodeRequest& request, int64_t fewest_logits) {
  const Tensor logits = real_output(request, find_pair(request, fewest_logits).value().logits);
  const auto is_probability = [](float value) { return value >= 0 && value <= 1; };
  return logits.size() > 0 && std::ranges::all_of(logits.elements<float>(), is_probability)
             ? "the scores are all from 0 to 1, so they are no logits"
             : "";
}

Answer with_boxes(std::vector<Candidate> candidates, size_t output, const DecodeRequest& request) {
  const Table boxes(request, output);
  const Units units = Units::shares_of(*request.framing);
  for (Candidate& box : candidates) box.corners = units.from_centre(boxes.box(box.row));
  return best_in_frame(std::move(candidates), request);
}

Decoded decode_softmax(const DecodeRequest& request) {
  const DetrOutputs outputs = find_pair(request, 2).value();
  const Table logits(request, outputs.logits);
  const int64_t classes = logits.columns() - 1;
  std::vector<Candidate> candidates;
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const int64_t index = logits.best_of(row, 0, classes);
    double total = 0;
    for (int64_t column = 0; column <= classes; ++column) {
      total += std::exp(logits.at(row, column) - logits.at(row, index));
    }
    const auto score = static_cast<float>(1 / total);
    if (is_confident(score, request)) candidates.push_back({row, index, score});
  }
  // Some lists of labels name "nothing" too.
  return {.answer = with_boxes(std::move(candidates), outputs.boxes, request),
          .classes = request.is_labelled(classes + 1) ? classes + 1 : classes};
}

Decoded decode_sigmoid(const DecodeRequest& request) {
  const DetrOutputs outputs = find_pair(request, 1).value();
  const Table logits(request, outputs.logits);
  const auto sigmoid = [](float logit) { return 1 / (1 + std::exp(-logit)); };
  const std::vector<float> highest = logits.maxima(0, logits.columns());
  std::vector<Candidate> candidates;
  for (int64_t row = 0; row < logits.rows(); ++row) {
    if (!is_confident(sigmoid(highest[row]), request)) continue;
    for (int64_t index = 0; index < logits.columns(); ++index) {
      const float score = sigmoid(logits.at(row, index));
      if (is_confident(score, request)) candidates.push_back({row, index, score});
    }
  }
  return {.answer = with_boxes(std::move(candidates), outputs.boxes, request),
          .classes = logits.columns()};
}

}  // namespace

constinit const OutputLayout kDetrSoftmax = {
    .description = "logits of [1, queries, classes + 1] and boxes of [1, queries, 4]",
    .fits = [](const DecodeRequest& request) { return find_pair(request, 2).has_value(); },
    .objection = [](const DecodeRequest& request) { return objection_to_pair(request, 2); },
    .decode = decode_softmax};

constinit const OutputLayout kDetrSigmoid = {
    .description = "logits of [1, queries, classes] and boxes of [1, queries, 4]",
    .fits = [](const DecodeRequest& request) { return find_pair(request, 1).has_value(); },
    .objection = [](const DecodeRequest& request) { return objection_to_pair(request, 1); },
    .decode = decode_sigmoid};

}  // namespace dwell::vision
