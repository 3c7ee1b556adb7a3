// The sliding window that convolution and pooling share, and its arithmetic.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include "dwell/tensor.h"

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
  bool is_padded() const { return pad_begin != 0 || pad_end != 0; }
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

/// Throws unless sizes, strides and dilations are positive, and all are small enough to multiply.
void check_window(const Window& window, bool allow_negative_pads = false);

/// Divides `total` between the pads. Only `same_upper` puts the odd pixel at the end.
WindowAxis with_total_pad(WindowAxis axis, int64_t total, Padding padding);
/// The window's axes, with their pads worked out for a static [N, C, H, W].
WindowAxes resolve_pads(const Window& window, const Shape& image);

/// How many positions the window takes along an axis whose size may be free.
int64_t window_count(const WindowAxis& axis, Padding padding, int64_t size, bool ceil_mode = false);

}  // namespace dwell
