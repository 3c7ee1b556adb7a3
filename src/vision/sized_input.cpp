// A network with free sides seldom takes every size, and only planning it tells which.
#include <algorithm>
#include <array>
#include <map>

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "dwell/preprocess.h"
#include "vision/framing.h"

namespace dwell {
namespace {

bool accepts(const Model& model, const std::string& name, Shape shape) {
  std::map<std::string, Shape> shapes;
  for (const TensorInfo& input : model.inputs()) {
    Shape& sizes = shapes[input.name];
    for (const Dimension& dimension : input.shape) {
      const int64_t* const size = std::get_if<int64_t>(&dimension);
      sizes.push_back(size != nullptr ? *size : 1);
    }
  }
  require<InputError>(shapes.contains(name), "the model has no input '", name, "'");
  if (shape.size() == 4 && shapes[name].size() == 4) shape[0] = shapes[name][0];
  shapes[name] = std::move(shape);
  try {
    model.explain(shapes);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

TensorInfo find_size(const Model& model, const TensorInfo& input, const Crop& crop) {
  const Framing framing(input, crop, "stretch");
  if (!has_free_sides(input) || accepts(model, input.name, framing.shape)) return input;
  // A feature pyramid halves an image five times or more, and its levels must line up again. Some
  // transformers cut it into patches of 14.
  for (const int64_t multiple : {32, 64, 128, 14}) {
    Shape shape = framing.shape;
    for (const Side& side : {framing.down, framing.across}) {
      if (std::holds_alternative<int64_t>(input.shape[side.axis])) continue;
      shape[side.axis] = multiple * std::max<int64_t>((side.size + multiple / 2) / multiple, 1);
    }
    if (accepts(model, input.name, shape)) {
      return with_size(input, std::array{shape[framing.down.axis], shape[framing.across.axis]});
    }
  }
  return input;
}

}  // namespace

TensorInfo sized_input(const Model& model, const TensorInfo& input, int64_t height, int64_t width) {
  return report_out_of_memory([&] { return find_size(model, input, {height, width}); });
}

}  // namespace dwell
