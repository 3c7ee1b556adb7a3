// DetectionOutput, from Caffe and OpenVINO: rows of image, class, score, left, top, right and
// bottom, as shares of the input. An image of -1 ends them.
#include <algorithm>

#include "base/errors.h"
#include "vision/decoders/candidates.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

constexpr int64_t kRowLength = 7;

std::optional<size_t> find_rows(const DecodeRequest& request) {
  const auto found = std::ranges::find_if(request.outputs, [](const Tensor& output) {
    const Shape& shape = output.shape();
    return shape.size() == 4 && shape[0] == 1 && shape[1] == 1 && shape[3] == kRowLength;
  });
  if (found == request.outputs.end()) return std::nullopt;
  return found - request.outputs.begin();
}

bool are_of_one_image(const DecodeRequest& request) {
  const Tensor rows = real_output(request, find_rows(request).value());
  for (auto row = rows.elements<float>(); !row.empty() && row[0] != -1;
       row = row.subspan(kRowLength)) {
    if (row[0] != 0) return false;
  }
  return true;
}

Decoded decode_rows(const DecodeRequest& request) {
  require<InputError>(are_of_one_image(request),
                      "a row does not start with image 0, so the decoder does not fit the outputs");
  const Tensor rows = real_output(request, find_rows(request).value());
  const Units units = Units::shares_of(*request.framing);
  std::vector<Candidate> candidates;
  for (auto row = rows.elements<float>(); !row.empty() && row[0] != -1;
       row = row.subspan(kRowLength)) {
    if (!reaches_threshold(row[2], request) || !is_class_index(row[1])) continue;
    candidates.push_back({.index = static_cast<int64_t>(row[1]),
                          .score = row[2],
                          .corners = units.from_corners({row[3], row[4], row[5], row[6]})});
  }
  return {.answer = best_in_frame(std::move(candidates), request), .has_background = true};
}

}  // namespace

constinit const OutputLayout kDetectionOutput = {
    .description = "an output of [1, 1, objects, 7]",
    .fits = [](const DecodeRequest& request) { return find_rows(request).has_value(); },
    .is_certain = are_of_one_image,
    .decode = decode_rows};

}  // namespace dwell::vision
