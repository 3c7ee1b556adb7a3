#include "ops/nn/window.h"

#include <algorithm>

#include "base/errors.h"

namespace dwell {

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
  if (rows.pad_begin != 0 || rows.pad_end != 0 || columns.pad_begin != 0 || columns.pad_end != 0) {
    result += text(" pads=", rows.pad_begin, "+", rows.pad_end, "x", columns.pad_begin, "+",
                   columns.pad_end);
  }
  return result;
}

}  // namespace dwell
