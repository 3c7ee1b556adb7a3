// One vector: a score for each class, or an embedding. The two have the same shape, so each must
// show what it is.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "inspect/real_values.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

bool is_named_as_embedding(const TensorInfo& output) {
  return is_named_like(output, {"embed", "feature", "pooler", "descriptor"});
}

/// The only vector among the outputs, or else the only one whose name says what is wanted.
std::optional<size_t> find_vector(const DecodeRequest& request, bool wants_embedding) {
  const bool is_one_number = request.outputs.size() == 1 && request.outputs[0].size() == 1;
  if (is_one_number && !wants_embedding && (request.is_stated || request.is_labelled(1))) return 0;
  std::vector<size_t> found;
  for (size_t index = 0; index < request.outputs.size(); ++index) {
    if (is_vector(request.outputs[index].shape())) found.push_back(index);
  }
  if (found.size() > 1) {
    std::erase_if(found, [&](size_t index) {
      return is_named_as_embedding(request.infos[index]) != wants_embedding;
    });
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

/// In float64, so that a score is the very number that the output's quantization stands for.
std::vector<double> values_of(const DecodeRequest& request, size_t index) {
  return real_values(request.outputs[index], request.infos[index].quantization);
}

bool are_probabilities(const std::vector<double>& values) {
  // Rounding to 8 bits loses the many small ones.
  constexpr double kLeastSum = 0.5;
  constexpr double kMostSum = 1.1;
  const double sum = std::reduce(values.begin(), values.end());
  return std::ranges::min(values) >= 0 && sum > kLeastSum && sum < kMostSum;
}

bool has_unit_length(const std::vector<double>& values) {
  constexpr size_t kShortestEmbedding = 16;
  constexpr double kSlack = 0.02;
  const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return values.size() >= kShortestEmbedding && std::abs(square - 1) < kSlack;
}

/// Layers are made this wide, whereas a number of classes seldom is.
bool has_width_of_a_layer(size_t length) { return length >= 64 && length % 32 == 0; }

bool are_surely_scores(const DecodeRequest& request, const std::vector<double>& values) {
  // ImageNet's, with or without a background. SqueezeNet's scores for them are never negative.
  const bool has_usual_count = values.size() == 1000 || values.size() == 1001;
  return request.is_labelled(std::ssize(values)) || are_probabilities(values) ||
         (has_usual_count && !is_named_as_embedding(request.infos[0]) && !has_unit_length(values));
}

bool scores_classes(const DecodeRequest& request) {
  if (request.outputs.size() != 1) return false;
  const std::vector<double> values = values_of(request, 0);
  if (are_surely_scores(request, values)) return true;
  // Logits lie on both sides of 0, unlike landmarks and pooled features.
  const bool may_be_logits =
      std::ranges::any_of(values, [](double each) { return each < 0 || std::isnan(each); });
  return may_be_logits && !is_named_as_embedding(request.infos[0]) && !has_unit_length(values) &&
         !has_width_of_a_layer(values.size());
}

bool is_embedding(const DecodeRequest& request) {
  const size_t index = find_vector(request, true).value();
  return is_named_as_embedding(request.infos[index]) ||
         (request.outputs.size() == 1 && has_unit_length(values_of(request, index)));
}

Decoded decode_classes(const DecodeRequest& request) {
  const std::vector<double> scores = values_of(request, find_vector(request, false).value());
  require<InputError>(std::ranges::any_of(scores, [](double each) { return std::isfinite(each); }),
                      "the scores are all infinite or NaN");
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const std::span best = std::span(order).first(std::min(request.top, order.size()));
  std::ranges::partial_sort(order, order.begin() + std::ssize(best), {}, [&](int64_t index) {
    return std::pair(std::isnan(scores[index]) ? HUGE_VAL : -scores[index], index);
  });
  Decoded decoded{.classes = std::ssize(scores)};
  if (!request.is_stated && !are_surely_scores(request, scores)) {
    decoded.doubt =
        "taking the output for the scores of classes, but it could be landmarks or "
        "other measures";
  }
  for (const int64_t index : best) {
    decoded.answer.top.push_back({.index = index, .score = scores[index]});
  }
  return decoded;
}

Decoded decode_embedding(const DecodeRequest& request) {
  const Tensor values = real_output(request, find_vector(request, true).value());
  return {.answer = {.embedding = values.reshaped({static_cast<int64_t>(values.size())})}};
}

}  // namespace

constinit const OutputLayout kClasses = {
    .description = "one vector of scores",
    .fits = [](const DecodeRequest& request) { return find_vector(request, false).has_value(); },
    .is_certain = scores_classes,
    .decode = decode_classes,
    .needs_frame = false};

constinit const OutputLayout kEmbedding = {
    .description = "one vector",
    .fits = [](const DecodeRequest& request) { return find_vector(request, true).has_value(); },
    .is_certain = is_embedding,
    .decode = decode_embedding,
    .needs_frame = false};

}  // namespace dwell::vision
