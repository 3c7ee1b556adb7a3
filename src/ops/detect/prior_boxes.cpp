#include "ops/detect/prior_boxes.h"

#include <algorithm>

#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {
namespace {

Shape rows_and_columns(const Value& value, std::string_view role) {
  Shape sizes = integer_list(value, role).value_or(free_shape(2));
  const auto is_size = [](int64_t size) { return size > 0 || is_free(size); };
  require(sizes.size() == 2 && std::ranges::all_of(sizes, is_size), role,
          " must be two positive sizes, not ", to_string(sizes));
  return sizes;
}

}  // namespace

std::string PriorBoxes::describe() const {
  return text("boxes=", boxes.size(), " step=", step.width, "x", step.height,
              relative ? " relative" : "", " offset=", offset, clip ? " clip" : "");
}

void PriorBoxes::infer(const Node& node) const {
  check_inputs(node, 2);
  Shape factors = rows_and_columns(*node.input(0), "the grid");
  rows_and_columns(*node.input(1), "the image");
  factors.push_back(4 * std::ssize(boxes));
  set_output(node, DType::f32,
             Shape{2, is_static(factors) ? element_count(factors) : new_free_size()});
}

std::vector<Tensor> PriorBoxes::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const Shape grid = to_vector<int64_t>(inputs[0]);
  const std::vector<float> image = to_vector<float>(inputs[1]);
  const float unit = relative ? image[0] : 1;
  const auto centre = [&](int64_t cell, float given, int axis) {
    if (given < 0) axis = 0;
    const float pixels = given > 0 ? given * unit : image[axis] / static_cast<float>(grid[axis]);
    return (static_cast<float>(cell) + offset) * pixels;
  };

  Tensor y(DType::f32, node.output()->shape);
  float* corner = y.elements<float>().data();
  float* variance = corner + (y.size() / 2);
  for (int64_t row = 0; row < grid[0]; ++row) {
    for (int64_t column = 0; column < grid[1]; ++column) {
      for (const Size& box : boxes) {
        for (const float side : {-unit / 2, unit / 2}) {
          *corner++ = (centre(column, step.width, 1) + side * box.width) / image[1];
          *corner++ = (centre(row, step.height, 0) + side * box.height) / image[0];
        }
        variance = std::ranges::copy(variances, variance).out;
      }
    }
  }
  if (clip) {
    for (float& each : y.elements<float>().first(y.size() / 2)) each = std::clamp(each, 0.F, 1.F);
  }
  return {y};
}

}  // namespace dwell
