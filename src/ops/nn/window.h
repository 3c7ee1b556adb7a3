#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace dwell {

enum class Padding : uint8_t {
  fixed,       ///< as given
  same_upper,  ///< ceil(in / stride) outputs, with an odd pixel of padding at the end
  same_lower,  ///< the same, with it at the start
};

/// A sliding window along one axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t extent() const { return (size - 1) * dilation + 1; }
  bool operator==(const WindowAxis&) const = default;
};

/// Rows, then columns.
using WindowAxes = std::array<WindowAxis, 2>;

struct Window {
  WindowAxes axes;
  Padding padding = Padding::fixed;

  /// Whether it is 3x3, without strides or dilation.
  bool is_plain_3x3() const;
  bool operator==(const Window&) const = default;
};

std::string to_string(const Window& window);

}  // namespace dwell
