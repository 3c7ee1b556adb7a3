// Reading a task's answer.
#include <optional>

#include "boundary.h"

using namespace dwell;
using namespace dwell::c;

namespace {

std::span<const Detection> boxes_of(const dwell_answer* answer) {
  const auto& boxes = unwrap(answer, "answer").boxes;
  return boxes ? *boxes : std::span<const Detection>();
}

std::span<const ClassScore> shares_of(const dwell_answer* answer) {
  const std::optional<ClassMap>& map = unwrap(answer, "answer").class_map;
  return map ? map->shares : std::span<const ClassScore>();
}

void give_class(const ClassScore& found, int64_t* class_index, const char** label, double* score) {
  required(class_index, "class_index") = found.index;
  required(label, "label") = found.label ? found.label->c_str() : nullptr;
  required(score, "score") = found.score;
}

/// The place of a mask or a class map.
template <class Patch>
void give_origin(const std::optional<Patch>& patch, int64_t* left, int64_t* top) {
  required(left, "left") = patch ? patch->left : 0;
  required(top, "top") = patch ? patch->top : 0;
}

}  // namespace

void dwell_answer_free(dwell_answer* answer) { destroy(answer); }

dwell_status dwell_answer_decoder(const dwell_answer* answer, const char** decoder) {
  return guarded([&] { required(decoder, "decoder") = unwrap(answer, "answer").decoder.c_str(); });
}

dwell_status dwell_answer_top_count(const dwell_answer* answer, size_t* count) {
  return guarded([&] { required(count, "count") = unwrap(answer, "answer").top.size(); });
}

dwell_status dwell_answer_top(const dwell_answer* answer, size_t index, int64_t* class_index,
                              const char** label, double* score) {
  return guarded(
      [&] { give_class(element(unwrap(answer, "answer").top, index), class_index, label, score); });
}

dwell_status dwell_answer_box_count(const dwell_answer* answer, size_t* count) {
  return guarded([&] { required(count, "count") = boxes_of(answer).size(); });
}

dwell_status dwell_answer_box(const dwell_answer* answer, size_t index, const dwell_box** box) {
  return guarded([&] { lend(box, "box", &element(boxes_of(answer), index)); });
}

dwell_status dwell_answer_class_map(const dwell_answer* answer, const dwell_tensor** classes,
                                    int64_t* left, int64_t* top) {
  return guarded([&] {
    const std::optional<ClassMap>& map = unwrap(answer, "answer").class_map;
    lend(classes, "classes", map ? &map->classes : nullptr);
    give_origin(map, left, top);
  });
}

dwell_status dwell_answer_share_count(const dwell_answer* answer, size_t* count) {
  return guarded([&] { required(count, "count") = shares_of(answer).size(); });
}

dwell_status dwell_answer_share(const dwell_answer* answer, size_t index, int64_t* class_index,
                                const char** label, double* score) {
  return guarded([&] { give_class(element(shares_of(answer), index), class_index, label, score); });
}

dwell_status dwell_answer_embedding(const dwell_answer* answer, const dwell_tensor** embedding) {
  return guarded([&] {
    const std::optional<Tensor>& vector = unwrap(answer, "answer").embedding;
    lend(embedding, "embedding", vector ? &*vector : nullptr);
  });
}

dwell_status dwell_answer_output_count(const dwell_answer* answer, size_t* count) {
  return guarded([&] { required(count, "count") = unwrap(answer, "answer").outputs.size(); });
}

dwell_status dwell_answer_output(const dwell_answer* answer, size_t index,
                                 const dwell_tensor** output) {
  return guarded(
      [&] { lend(output, "output", &element(unwrap(answer, "answer").outputs, index)); });
}

dwell_status dwell_box_class(const dwell_box* box, int64_t* class_index, const char** label,
                             double* score) {
  return guarded([&] { give_class(unwrap(box, "box"), class_index, label, score); });
}

dwell_status dwell_box_corners(const dwell_box* box, double* corners) {
  return guarded(
      [&] { std::ranges::copy(unwrap(box, "box").corners, &required(corners, "corners")); });
}

dwell_status dwell_box_rotated(const dwell_box* box, bool* is_rotated, double* x, double* y,
                               double* width, double* height, double* angle) {
  return guarded([&] {
    const std::optional<RotatedBox>& found = unwrap(box, "box").rotated;
    const RotatedBox rotated = found.value_or(RotatedBox());
    required(is_rotated, "is_rotated") = found.has_value();
    required(x, "x") = rotated.x;
    required(y, "y") = rotated.y;
    required(width, "width") = rotated.width;
    required(height, "height") = rotated.height;
    required(angle, "angle") = rotated.angle;
  });
}

dwell_status dwell_box_keypoint_count(const dwell_box* box, size_t* count) {
  return guarded([&] { required(count, "count") = unwrap(box, "box").keypoints.size(); });
}

dwell_status dwell_box_keypoint(const dwell_box* box, size_t index, double* x, double* y,
                                double* score) {
  return guarded([&] {
    const Keypoint& keypoint = element(unwrap(box, "box").keypoints, index);
    required(x, "x") = keypoint.x;
    required(y, "y") = keypoint.y;
    required(score, "score") = keypoint.score;
  });
}

dwell_status dwell_box_mask(const dwell_box* box, const dwell_tensor** pixels, int64_t* left,
                            int64_t* top) {
  return guarded([&] {
    const std::optional<Mask>& mask = unwrap(box, "box").mask;
    lend(pixels, "pixels", mask ? &mask->pixels : nullptr);
    give_origin(mask, left, top);
  });
}
