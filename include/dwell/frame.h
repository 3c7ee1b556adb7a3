#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace dwell {

/// The colour samples of a YUV frame. Each colours the pixels that it covers.
struct Chroma {
  const uint8_t* u = nullptr;
  const uint8_t* v = nullptr;
  /// The bytes from one sample to the next, and from one row of them to the next.
  int64_t sample_stride = 1;
  int64_t row_stride = 0;
  /// The pixels that a sample covers each way: 1 or 2.
  int across = 2;
  int down = 2;
  /// "bt601", "bt709" or "bt2020".
  std::string matrix;
  /// "limited", where luma runs from 16 to 235, or "full".
  std::string range;
};

/// 8-bit pixels that the caller keeps alive. Strides are in bytes, and may be negative: a BGR frame
/// has `pixels` at its first red byte, and a `channel_stride` of -1.
struct Frame {
  const uint8_t* pixels = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  /// 1 for grey or luma, 3 for RGB, or 4 for RGB and a channel that is ignored.
  int64_t channels = 3;
  int64_t pixel_stride = channels;
  int64_t row_stride = width * pixel_stride;
  int64_t channel_stride = 1;
  /// Makes it a YUV frame, whose one channel is the luma.
  std::optional<Chroma> chroma;
};

struct YuvFormat {
  /// "nv12", "nv21", "i420", "yv12", "i422", "i444", "yuyv" or "uyvy".
  std::string form;
  int64_t height = 0;
  int64_t width = 0;
  /// As in `Chroma`. The bytes cannot tell them, so neither has a default.
  std::string matrix;
  std::string range;
  /// The bytes of a row of the first plane, if rows are padded. The other planes follow suit.
  int64_t row_stride = 0;
};

/// A view of one buffer that holds a whole frame. Throws `InputError` if its size is not the
/// form's.
Frame yuv_frame(std::span<const uint8_t> bytes, const YuvFormat& format);

/// Left, top, right and bottom, in pixels.
using Corners = std::array<double, 4>;

}  // namespace dwell
