#include "vision/pixels.h"

#include <cmath>

#include "base/errors.h"
#include "vision/framing.h"

namespace dwell::vision {
namespace {

/// The shares of red and blue in luma.
struct LumaWeights {
  double red;
  double blue;
};

LumaWeights luma_weights(const std::string& matrix) {
  if (matrix == "bt601") return {0.299, 0.114};
  if (matrix == "bt709") return {0.2126, 0.0722};
  if (matrix == "bt2020") return {0.2627, 0.0593};
  fail<InputError>("a YUV frame needs its matrix: 'bt601', 'bt709' or 'bt2020', not '", matrix,
                   "'");
}

YuvToRgb conversion_for(const Chroma& chroma) {
  const auto [red, blue] = luma_weights(chroma.matrix);
  const bool is_limited = chroma.range == "limited";
  require<InputError>(is_limited || chroma.range == "full",
                      "a YUV frame needs its range: 'limited' or 'full', not '", chroma.range, "'");
  const auto fixed = [](double factor) {
    return static_cast<int32_t>(std::lround(factor * (1 << kColourBits)));
  };
  const double gain = is_limited ? 255.0 / 224 : 1;
  const double red_v = 2 * (1 - red) * gain;
  const double blue_u = 2 * (1 - blue) * gain;
  const double green = 1 - red - blue;
  return {.black = is_limited ? 16 : 0,
          .luma = fixed(is_limited ? 255.0 / 219 : 1),
          .red_v = fixed(red_v),
          .green_u = fixed(-blue_u * blue / green),
          .green_v = fixed(-red_v * red / green),
          .blue_u = fixed(blue_u)};
}

int shift_for(int pixels_per_sample) {
  require<InputError>(pixels_per_sample == 1 || pixels_per_sample == 2,
                      "a colour sample covers 1 or 2 pixels each way, not ", pixels_per_sample);
  return pixels_per_sample - 1;
}

}  // namespace

Pixels::Pixels(const Frame& frame)
    : down{frame.height, frame.row_stride, frame.row_stride},
      across{frame.width, frame.pixel_stride, frame.pixel_stride},
      is_yuv(frame.chroma.has_value()) {
  check_image_size("the frame", frame.width, frame.height);
  require<InputError>(frame.pixels != nullptr, "the frame is empty");
  require<InputError>(frame.channels == 1 || frame.channels == 3 || frame.channels == 4,
                      "a frame has 1, 3 or 4 channels, not ", frame.channels);
  const int64_t step = frame.channels == 1 ? 0 : frame.channel_stride;
  for (int component = 0; component < 3; ++component) {
    origins[component] = frame.pixels + component * step;
  }
  if (!is_yuv) return;

  const Chroma& chroma = *frame.chroma;
  require<InputError>(frame.channels == 1 && chroma.u != nullptr && chroma.v != nullptr,
                      "a YUV frame has one channel of luma, and samples of both U and V");
  origins[1] = chroma.u;
  origins[2] = chroma.v;
  down.chroma_stride = chroma.row_stride;
  down.chroma_shift = shift_for(chroma.down);
  across.chroma_stride = chroma.sample_stride;
  across.chroma_shift = shift_for(chroma.across);
  to_rgb = conversion_for(chroma);
}

}  // namespace dwell::vision
