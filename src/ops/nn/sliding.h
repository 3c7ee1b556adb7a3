// The arithmetic of a sliding window, which convolution and pooling share.
#pragma once

#include "dwell/tensor.h"
#include "ops/nn/window.h"

namespace dwell {

/// Throws unless sizes, strides and dilations are positive, and all are small enough to multiply.
void check_window(const Window& window, bool allow_negative_pads = false);

/// Divides `total` between the pads. Only `same_upper` puts the odd pixel at the end.
WindowAxis with_total_pad(WindowAxis axis, int64_t total, Padding padding);
/// The window's axes, with their pads worked out for a static [N, C, H, W].
WindowAxes resolve_pads(const Window& window, const Shape& image);

/// How many positions the window takes along an axis whose size may be free.
int64_t window_count(const WindowAxis& axis, Padding padding, int64_t size, bool ceil_mode = false);

}  // namespace dwell
