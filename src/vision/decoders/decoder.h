// A decoder turns the outputs for one image into an answer. Each has a file of its own, and a row
// in list.cpp.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "dwell/answer.h"
#include "dwell/model.h"
#include "vision/framing.h"

namespace dwell::vision {

/// What follows the box and the scores in each row of a YOLO's head.
enum class Extra : uint8_t { none, mask, keypoints, angle };

/// What is known of a head beyond its shape. 0 is unknown.
struct HeadFacts {
  int64_t classes = 0;
  int64_t keypoints = 0;
  /// 2, or 3 with a score.
  int64_t keypoint_values = 0;
  /// What tells a YOLO from an RT-DETR, where the file may call both a YOLO.
  bool has_pixels = false;
  bool ends_in_cells = false;
};

struct DecodeRequest {
  std::span<const Tensor> outputs;
  std::span<const TensorInfo> infos;
  /// Null if the input was no frame.
  const Framing* framing = nullptr;
  HeadFacts head;
  /// Whether there are names for so many classes.
  std::function<bool(int64_t)> is_labelled;
  /// Whether the caller or the file chose the decoder, so that a doubtful shape will do.
  bool is_stated = false;
  Extra extra = Extra::none;
  double score = 0;
  double overlap = 0;
  size_t max_boxes = 0;
  size_t top = 0;
};

/// An answer without labels and outputs, and what naming its classes needs.
struct Decoded {
  Answer answer;
  /// 0 if the outputs do not show it.
  int64_t classes = 0;
  /// If they do not: whether class 0 is the background.
  bool has_background = false;
  /// What else the outputs could be, if nobody has stated the decoder.
  std::string_view doubt;
};

/// One layout of outputs.
struct OutputLayout {
  /// For the message that other outputs get.
  std::string_view description;
  /// Looks at shapes only.
  bool (*fits)(const DecodeRequest&);
  /// Why the values of outputs that fit rule the layout out, or empty. Null if they never do.
  std::string_view (*objection)(const DecodeRequest&);
  /// Whether outputs that fit can be nothing else. Null if they never show that.
  bool (*is_certain)(const DecodeRequest&);
  /// For outputs that fit. Throws `InputError` if their values contradict the layout.
  Decoded (*decode)(const DecodeRequest&);
  bool needs_frame = true;
};

/// How a family of networks takes its frames, and the thresholds that its own code defaults to.
struct Conventions {
  std::string_view filter = "pillow";
  /// These three are empty where the family's members differ.
  std::string_view fit;
  std::span<const double> mean;
  std::span<const double> std;
  bool bgr = false;
  int pad = 0;
  double score = 0.5;
  double overlap = 0.5;
};

struct Decoder {
  std::string_view name;
  const OutputLayout* layout;
  Conventions conventions;
  Extra extra = Extra::none;
};

/// Whether the shapes suit the decoder. Sets the request's `extra` to the decoder's.
bool fits(const Decoder& decoder, DecodeRequest& request);

/// Where several are certain, the first counts.
std::span<const Decoder> decoder_list();
/// Throws `InputError` for an unknown name.
const Decoder& decoder_named(std::string_view name);

extern const OutputLayout kDetectionOutput;
extern const OutputLayout kTflitePostProcess;
extern const OutputLayout kEmbedding;
extern const OutputLayout kClasses;
extern const OutputLayout kClassMap;
extern const OutputLayout kYoloV5;
extern const OutputLayout kYoloV8;
extern const OutputLayout kYoloEndToEnd;
extern const OutputLayout kYolox;
extern const OutputLayout kRtDetr;
extern const OutputLayout kDetrSoftmax;
extern const OutputLayout kDetrSigmoid;

}  // namespace dwell::vision
