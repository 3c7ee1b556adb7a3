#include "cpu/chain/column.h"

#include <algorithm>

#include "cpu/kernels/image.h"
#include "ops/nn/layer_norm.h"

namespace dwell::cpu {
namespace {

bool is_image(const Descriptor& tensor) { return tensor.buffer >= 0 && tensor.shape.size() == 4; }

bool has_pixels_of(const Descriptor& tensor, const Descriptor& output) {
  return is_image(tensor) && tensor.shape[0] == output.shape[0] &&
         tensor.shape[3] == output.shape[3];
}

/// Whether each tensor is the same for all pixels, or spaces those of all images evenly.
bool can_join_images(const Call& call) {
  const Descriptor& output = call.outputs[0];
  const auto can_join = [&](const Descriptor& tensor) {
    if (!is_image(tensor) || tensor.shape[0] * tensor.shape[3] == 1) return true;
    return has_pixels_of(tensor, output) &&
           (tensor.shape[3] == 1 || tensor.pitches[0] == tensor.shape[3] * tensor.pitches[3]);
  };
  return output.shape[0] > 1 && can_join(output) && std::ranges::all_of(call.inputs, can_join);
}

}  // namespace

std::shared_ptr<const ColumnCall> ColumnCall::of(const Call& call) {
  const Descriptor& output = call.outputs[0];
  // A norm's scale and shift are lists of channels, and do not broadcast.
  const auto can_turn = [&](const Descriptor& tensor) {
    return tensor.buffer < 0 || is_image(tensor) || ImageSize(tensor.shape).columns == 1 ||
           call.node->as<LayerNorm>() != nullptr;
  };
  const bool is_row = output.shape[2] == 1 && (output.shape[3] > 1 || can_join_images(call));
  return is_row && has_pixels_of(call.inputs[0], output) &&
                 std::ranges::all_of(call.inputs, can_turn)
             ? std::make_shared<const ColumnCall>(call)
             : nullptr;
}

ColumnCall::ColumnCall(const Call& call) : node_(*call.node), call_(call) {
  call_.node = &node_;
  const auto turn = [&, joins = can_join_images(call)](Value*& value, Descriptor& tensor) {
    if (!is_image(tensor)) return;
    Extents& shape = tensor.shape;
    tensor.pitches[2] = tensor.pitches[shape[3] > 1 ? 3 : 0];
    shape[2] = std::exchange(shape[3], 1) * (joins ? std::exchange(shape[0], 1) : 1);
    value = &values_.emplace_back(*value);
    value->shape.assign(shape.begin(), shape.end());
  };
  turn(node_.outputs[0], call_.outputs[0]);
  for (size_t input = 0; input < node_.inputs.size(); ++input) {
    turn(node_.inputs[input], call_.inputs[input]);
  }
}

}  // namespace dwell::cpu
