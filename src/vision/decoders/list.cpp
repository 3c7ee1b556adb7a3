#include <algorithm>
#include <array>

#include "base/errors.h"
#include "vision/decoders/decoder.h"

namespace dwell::vision {
namespace {

constexpr std::array kOne = {1.0};
constexpr std::array kWhite = {255.0};
constexpr std::array kImageNetMean = {123.675, 116.28, 103.53};
constexpr std::array kImageNetStd = {58.395, 57.12, 57.375};

constexpr Conventions ultralytics(double overlap) {
  return {.filter = "opencv",
          .fit = "letterbox",
          .std = kWhite,
          .pad = 114,
          .score = 0.25,
          .overlap = overlap};
}

constexpr Conventions kOfYolox = {.filter = "opencv",
                                  .fit = "corner",
                                  .std = kOne,
                                  .bgr = true,
                                  .pad = 114,
                                  .score = 0.25,
                                  .overlap = 0.45};

constexpr OutputLayout kAnyOutputs = {.fits = [](const DecodeRequest&) { return true; },
                                      .decode = [](const DecodeRequest&) { return Decoded(); },
                                      .needs_frame = false};

constexpr auto kDecoders = std::to_array<Decoder>({
    {"ssd-tflite", &kTflitePostProcess},
    {"ssd", &kDetectionOutput},
    {"classes", &kClasses},
    {"embedding", &kEmbedding},
    {"class-map", &kClassMap},
    {"yolov5", &kYoloV5, ultralytics(0.45)},
    {"yolov5-seg", &kYoloV5, ultralytics(0.45), Extra::mask},
    {"yolov8", &kYoloV8, ultralytics(0.7)},
    {"yolov8-seg", &kYoloV8, ultralytics(0.7), Extra::mask},
    {"yolov8-pose", &kYoloV8, ultralytics(0.7), Extra::keypoints},
    {"yolov8-obb", &kYoloV8, ultralytics(0.7), Extra::angle},
    {"yolo-e2e", &kYoloEndToEnd, ultralytics(0.7)},
    {"yolo-e2e-seg", &kYoloEndToEnd, ultralytics(0.7), Extra::mask},
    {"yolo-e2e-pose", &kYoloEndToEnd, ultralytics(0.7), Extra::keypoints},
    {"yolo-e2e-obb", &kYoloEndToEnd, ultralytics(0.7), Extra::angle},
    {"yolox", &kYolox, kOfYolox},
    {"rtdetr", &kRtDetr, {.filter = "opencv", .fit = "stretch", .std = kWhite, .score = 0.25}},
    {"detr", &kDetrSoftmax, {.fit = "stretch", .mean = kImageNetMean, .std = kImageNetStd}},
    {"detr-sigmoid", &kDetrSigmoid, {.fit = "stretch"}},
    {"raw", &kAnyOutputs},
});

}  // namespace

bool fits(const Decoder& decoder, DecodeRequest& request) {
  request.extra = decoder.extra;
  return (request.framing != nullptr || !decoder.layout->needs_frame) &&
         decoder.layout->fits(request);
}

std::span<const Decoder> decoder_list() { return kDecoders; }

const Decoder& decoder_named(std::string_view name) {
  const auto* const found = std::ranges::find(kDecoders, name, &Decoder::name);
  if (found != kDecoders.end()) return *found;
  std::string names;
  for (const Decoder& decoder : kDecoders) names += text(names.empty() ? "" : ", ", decoder.name);
  fail<InputError>("unknown decoder '", name, "'; expected one of ", names);
}

}  // namespace dwell::vision
