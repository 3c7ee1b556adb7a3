#include "formats/onnx/window.h"

#include "ops/shape/reshape.h"

namespace dwell::onnx {
namespace {

constexpr int64_t kRowAxis = 2;

}  // namespace

void check_dimensions(int64_t dimensions) {
  require(dimensions > 0, "the filter has no spatial axis");
  require<UnsupportedError>(dimensions <= 3, dimensions, "-D filters are not supported");
}

std::array<int64_t, 2> as_pair(std::span<const int64_t> list, int64_t missing_row) {
  return {list.size() == 1 ? missing_row : list[list.size() - 2], list.back()};
}

Window window_of(Translation& node, std::span<const int64_t> kernel, size_t count) {
  const size_t all = kernel.size();
  const auto automatic = node.attributes.choice<std::optional<Padding>>(
      "auto_pad", {{"NOTSET", std::nullopt},
                   {"VALID", Padding::fixed},
                   {"SAME_UPPER", Padding::same_upper},
                   {"SAME_LOWER", Padding::same_lower}});
  Shape pads = node.attributes.integers("pads", 2 * all, 0);
  if (automatic) std::ranges::fill(pads, 0);

  const auto pair = [&](std::span<const int64_t> list, int64_t missing_row) {
    return as_pair(list.first(count), missing_row);
  };
  const auto sizes = pair(kernel, 1);
  const auto strides = pair(node.attributes.integers("strides", all, 1), 1);
  const auto dilations = pair(node.attributes.integers("dilations", all, 1), 1);
  const auto begins = pair(pads, 0);
  const auto ends = pair(std::span(pads).last(all), 0);
  Window window{.padding = automatic.value_or(Padding::fixed)};
  for (const size_t axis : {0, 1}) {
    window.axes[axis] = {sizes[axis], strides[axis], dilations[axis], begins[axis], ends[axis]};
  }
  return window;
}

Value* with_row(Translation& node, Value* x, size_t dimensions) {
  return dimensions == 1 ? node.add(Reshape(Reshape::Rule::unsqueeze, {kRowAxis}), {x}) : x;
}

Value* without_row(Translation& node, Value* x, size_t dimensions) {
  return dimensions == 1 ? node.add(Reshape(Reshape::Rule::squeeze, {kRowAxis}), {x}) : x;
}

}  // namespace dwell::onnx
