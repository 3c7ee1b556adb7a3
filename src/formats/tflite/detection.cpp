// TFLite_Detection_PostProcess. It lists y before x, to which DetectionOutput is indifferent.
#include "ops/detect/detection_output.h"

// Keeps FlatBuffers to its headers, as its static library cannot go into a shared one.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cmath>
#include <limits>

#include "formats/tflite/translators.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"

namespace dwell::tflite {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int64_t kMostRows = 1 << 20;

class Options {
 public:
  explicit Options(Bytes stored) : bytes_(stored.begin(), stored.end()) {
    require(!bytes_.empty() && flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size()),
            "its options are damaged");
  }

  float real(const char* name, std::optional<float> otherwise = {}) const {
    const flexbuffers::Reference option = flexbuffers::GetRoot(bytes_).AsMap()[name];
    if (!option.IsNull()) return option.AsFloat();
    if (!otherwise) fail("the option '", name, "' is missing");
    return *otherwise;
  }

  int64_t count(const char* name, std::optional<float> otherwise = {}) const {
    const float number = real(name, otherwise);
    require(number >= 1 && number <= kMostRows, "the option '", name, "' cannot be ", number);
    return static_cast<int64_t>(number);
  }

 private:
  std::vector<uint8_t> bytes_;
};

/// Turns centres and sizes into a row of corners, and the scales into a row of variances.
Value* priors_of(Operation& op, const Options& options) {
  const Value& anchors = *op.builder().precompute(op.real(2));
  if (!anchors.constant) fail<UnsupportedError>("the anchors must be constant");
  require(anchors.rank() == 2 && anchors.shape[1] == 4, "the anchors must be [N, 4], not ",
          to_string(anchors.shape));
  const std::array scales = {options.real("y_scale"), options.real("x_scale"),
                             options.real("h_scale"), options.real("w_scale")};
  const std::vector<float> numbers = to_vector<float>(*anchors.constant);
  std::vector<float> priors(2 * numbers.size());
  for (size_t index = 0; index < numbers.size(); ++index) {
    const size_t centre = index - index % 4 + index % 2;
    priors[index] = numbers[centre] + numbers[centre + 2] * (index == centre ? -0.5F : 0.5F);
    priors[numbers.size() + index] = 1 / scales[index % 4];
  }
  return op.constant(make_tensor({1, 2, std::ssize(numbers)}, priors));
}

DetectionOutput detector_of(const Options& options, int64_t columns) {
  const int64_t classes = options.count("num_classes");
  require(columns == classes || columns == classes + 1, columns, " scores do not fit ", classes,
          " classes");
  DetectionOutput detector;
  detector.centre_size = true;
  detector.by_score = true;
  detector.background = columns > classes ? 0 : -1;
  // A score that equals the threshold passes.
  detector.score_threshold = std::nextafter(options.real("nms_score_threshold"), -kInfinity);
  // Kernels take a subnormal number as zero.
  if (std::fpclassify(detector.score_threshold) == FP_SUBNORMAL) {
    detector.score_threshold = -std::numeric_limits<float>::min();
  }
  detector.overlap_threshold = options.real("nms_iou_threshold");
  detector.most_results = options.count("max_detections");
  if (options.real("use_regular_nms", 0) != 0) {
    detector.most_of_class = options.count("detections_per_class", 100);
  } else {
    detector.classes_per_box = options.count("max_classes_per_detection");
    require<UnsupportedError>(detector.classes_per_box <= classes,
                              "'max_classes_per_detection' exceeds 'num_classes'");
  }
  return detector;
}

}  // namespace

void detection_postprocess(Operation& op) {
  const Options options(op.custom_options());
  const Builder builder = op.builder();
  for (const int input : {0, 1}) {
    const Value& x = *op.stored(input);
    require(rank_of(x) == 3 && (x.shape[0] == 1 || is_free(x.shape[0])), "input ", input,
            " must be a batch of one matrix, not ", to_string(x.shape));
  }
  const DetectionOutput detector = detector_of(options, fixed_size(*op.stored(1), 2));
  const int64_t length = detector.most_results * options.count("max_classes_per_detection");
  require(length <= kMostRows, "its options ask for ", length, " rows");
  // Key points may follow each box.
  Value* offsets = builder.slice(op.real(0), 2, 0, 4);
  Value* rows = op.add(detector, {builder.reshape(offsets, {0, -1}),
                                  builder.reshape(op.real(1), {0, -1}), priors_of(op, options)});
  const int64_t rows_per_box = std::max<int64_t>(detector.classes_per_box, 1);
  const int64_t found = detector.most_results * rows_per_box;
  rows = builder.reshape(rows, {1, found, 7});

  const auto column = [&](Value* table, int64_t index) {
    return builder.reshape(builder.slice(table, 2, index, index + 1), {1, -1});
  };
  Value* padded = op.add(Pad(), {rows, builder.list({0, 0, 0, 0, length - found, 0})});
  op.set_stored(builder.slice(padded, 2, 3, 7), 0);
  const auto first_class = static_cast<float>(detector.background + 1);
  op.set_stored(
      builder.compute({{Function::affine, 1, -first_class}, {Function::clamp, 0, kInfinity}},
                      {column(padded, 1)}),
      1);
  op.set_stored(column(padded, 2), 2);

  // The list ends at the first image of -1.
  ArgExtreme end;
  end.axis = 1;
  end.smallest = true;
  end.keep_dims = false;
  Value* last = op.constant(make_tensor<float>({1, 1}, {-1}));
  Value* count =
      builder.cast(op.add(end, {op.add(Concat(1), {column(rows, 0), last})}), DType::f32);
  op.set_stored(builder.combine(Function::div, count, builder.scalar(rows_per_box)), 3);
}

}  // namespace dwell::tflite
