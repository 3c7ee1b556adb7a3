#include "ops/nn/window.h"

#include <algorithm>

#include "base/errors.h"
#include "graph/shape.h"

namespace dwell {
namespace {

void check_range(std::string_view name, int64_t value, int64_t low, int64_t high) {
  require(value >= low && value <= high, "the window's ", name, " is ", value, ", outside ", low,
          " to ", high);
}

}  // namespace

bool Window::is_plain_3x3() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  });
}

std::string to_string(const Window& window) {
  const auto& [rows, columns] = window.axes;
  std::string result = text(rows.size, "x", columns.size);
  if (rows.stride != 1 || columns.stride != 1) {
    result += text(" stride=", rows.stride, "x", columns.stride);
  }
  if (rows.dilation != 1 || columns.dilation != 1) {
    result += text(" dilation=", rows.dilation, "x", columns.dilation);
  }
  if (window.padding == Padding::same_upper) return result + " pads=same_upper";
  if (window.padding == Padding::same_lower) return result + " pads=same_lower";
  if (rows.is_padded() || columns.is_padded()) {
    result += text(" pads=", rows.pad_begin, "+", rows.pad_end, "x", columns.pad_begin, "+",
                   columns.pad_end);
  }
  return result;
}

void check_window(const Window& window, bool allow_negative_pads) {
  constexpr int64_t kLimit = int64_t{1} << 20;
  for (const WindowAxis& axis : window.axes) {
    check_range("size", axis.size, 1, kLimit);
    check_range("stride", axis.stride, 1, kLimit);
    check_range("dilation", axis.dilation, 1, kLimit);
    for (const int64_t pad : {axis.pad_begin, axis.pad_end}) {
      check_range("pad", pad, allow_negative_pads ? -kLimit : 0, kLimit);
    }
  }
}

WindowAxis with_total_pad(WindowAxis axis, int64_t total, Padding padding) {
  axis.pad_begin =
      std::max<int64_t>(0, padding == Padding::same_upper ? total / 2 : total - total / 2);
  axis.pad_end = total - axis.pad_begin;
  return axis;
}

WindowAxes resolve_pads(const Window& window, const Shape& image) {
  WindowAxes axes = window.axes;
  if (window.padding == Padding::fixed) return axes;
  for (size_t index = 0; index < axes.size(); ++index) {
    WindowAxis& axis = axes[index];
    const int64_t size = image[2 + index];
    const int64_t reach = (ceil_div(size, axis.stride) - 1) * axis.stride + axis.extent();
    axis = with_total_pad(axis, std::max<int64_t>(0, reach - size), window.padding);
  }
  return axes;
}

int64_t window_count(const WindowAxis& axis, Padding padding, int64_t size, bool ceil_mode) {
  const int64_t pads = axis.pad_begin + axis.pad_end;
  const bool same = padding != Padding::fixed;
  if (is_free(size)) {
    const bool keeps_size = axis.stride == 1 && (same || pads == axis.extent() - 1);
    return keeps_size ? size : new_free_size();
  }
  // A product of matrices without rows runs as a pointwise convolution.
  if (same || (size == 0 && pads == 0 && axis.extent() == 1)) return ceil_div(size, axis.stride);
  const int64_t room = size + pads - axis.extent() + (ceil_mode ? axis.stride - 1 : 0);
  require(room >= 0, "a window of ", axis.extent(), " is larger than the padded input of ",
          size + pads);
  const int64_t last = room / axis.stride;
  const bool starts_in_padding = last * axis.stride >= size + axis.pad_begin;
  return ceil_mode && starts_in_padding ? last : last + 1;
}

}  // namespace dwell
