// What convolutions and pools share. A 1-D one runs as 2-D, on an image of one row, and a 3-D one
// as 2-D ones on its planes.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "formats/onnx/translation.h"
#include "ops/nn/window.h"

namespace dwell::onnx {

void check_dimensions(int64_t dimensions);
/// Rows and columns, from one number for each spatial axis.
std::array<int64_t, 2> as_pair(std::span<const int64_t> list, int64_t missing_row);

/// The window on the first `count` spatial axes, or on the last two of those.
Window window_of(Translation& node, std::span<const int64_t> kernel, size_t count);

Value* with_row(Translation& node, Value* x, size_t dimensions);
Value* without_row(Translation& node, Value* x, size_t dimensions);

}  // namespace dwell::onnx
