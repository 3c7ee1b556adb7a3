// TFLite's detection post-process: boxes as top, left, bottom and right in shares of the input,
// their classes, their scores and their count. Converters put the four in different orders.
#include <algorithm>

#include "vision/decoders/candidates.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

struct PostProcess {
  size_t corners = 0;
  size_t count = 0;
  /// The classes and the scores, in the outputs' order.
  std::vector<size_t> lists;
};

std::optional<PostProcess> find_lists(const DecodeRequest& request) {
  std::optional<size_t> corners;
  std::optional<size_t> count;
  std::vector<size_t> lists;
  for (size_t index = 0; index < request.outputs.size(); ++index) {
    const Shape& shape = request.outputs[index].shape();
    if (shape.size() == 3 && shape[2] == 4) corners = index;
    if (shape == Shape{1}) count = index;
    if (shape.size() == 2) lists.push_back(index);
  }
  if (request.outputs.size() != 4 || !corners || !count || lists.size() != 2) return std::nullopt;
  const auto has_one_per_box = [&](size_t list) {
    return 4 * request.outputs[list].size() == request.outputs[*corners].size();
  };
  if (!std::ranges::all_of(lists, has_one_per_box)) return std::nullopt;
  return PostProcess{*corners, *count, lists};
}

size_t count_of(const DecodeRequest& request, const PostProcess& outputs) {
  const float count = real_output(request, outputs.count).elements<float>()[0];
  const size_t room = request.outputs[outputs.lists[0]].size();
  return is_class_index(count) ? std::min(static_cast<size_t>(count), room) : 0;
}

/// A stray box may reach far outside the input, but most do not.
std::string_view objection_to_lists(const DecodeRequest& request) {
  const PostProcess outputs = find_lists(request).value();
  const Tensor corners = real_output(request, outputs.corners);
  int64_t lead_of_pixels = 0;
  for (auto box = corners.elements<float>().first(4 * count_of(request, outputs)); !box.empty();
       box = box.subspan(4)) {
    const float end = std::min(box[2], box[3]);
    if (end > 0) lead_of_pixels += end > 2 ? 1 : -1;
  }
  return lead_of_pixels > 0 ? "the corners are not shares of the input" : "";
}

Decoded decode_lists(const DecodeRequest& request) {
  const PostProcess outputs = find_lists(request).value();
  const Tensor corners = real_output(request, outputs.corners);
  Tensor classes = real_output(request, outputs.lists[0]);
  Tensor scores = real_output(request, outputs.lists[1]);
  const size_t found = count_of(request, outputs);
  const auto holds_classes = [&](const Tensor& list) {
    return std::ranges::all_of(list.elements<float>().first(found), is_class_index);
  };
  const bool classes_first =
      holds_classes(classes) && (outputs.corners == 0 || !holds_classes(scores));
  if (!classes_first) std::swap(classes, scores);

  const Units units = Units::shares_of(*request.framing);
  std::vector<Candidate> candidates;
  for (size_t row = 0; row < found; ++row) {
    const float index = classes.elements<float>()[row];
    const float score = scores.elements<float>()[row];
    const std::span<const float> box = corners.elements<float>().subspan(4 * row);
    if (!reaches_threshold(score, request) || !is_class_index(index)) continue;
    candidates.push_back({.index = static_cast<int64_t>(index),
                          .score = score,
                          .corners = units.from_corners({box[1], box[0], box[3], box[2]})});
  }
  return {.answer = best_in_frame(std::move(candidates), request)};
}

}  // namespace

constinit const OutputLayout kTflitePostProcess = {
    .description = "four outputs: boxes of [1, objects, 4], classes, scores and a count",
    .fits = [](const DecodeRequest& request) { return find_lists(request).has_value(); },
    .objection = objection_to_lists,
    .is_certain = [](const DecodeRequest&) { return true; },
    .decode = decode_lists};

}  // namespace dwell::vision
