// Layers that several formats have, and that Dwell spells with more than one of its own operators.
#pragma once

#include <vector>

#include "formats/builder.h"

namespace dwell {

Value* add_elu(const Builder& builder, Value* x, float alpha);
Value* add_gelu(const Builder& builder, Value* x, bool with_tanh);
Value* add_mish(const Builder& builder, Value* x);
/// x * sigmoid(x * factor).
Value* add_swish(const Builder& builder, Value* x, float factor);
Value* add_sign(const Builder& builder, Value* x);
/// Rounds down, and not towards 0.
Value* add_floor_division(const Builder& builder, Value* x, Value* divisor);
/// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta.
Value* add_response_norm(const Builder& builder, Value* x, int64_t size, float alpha, float beta,
                         float bias);

/// Adds a float mask to attention's scores. A boolean one hides those where it is false.
Value* add_mask(const Builder& builder, Value* scores, Value* mask);
/// Lets each query, a row, see no later key.
Value* causal_mask(const Builder& builder, Value* scores);
Value* transpose_matrices(const Builder& builder, Value* x);

/// With `blocks_first`, the channels count the positions in a block before the depth.
Value* add_depth_to_space(const Builder& builder, Value* x, int64_t side, bool blocks_first);
Value* add_space_to_depth(const Builder& builder, Value* x, int64_t side, bool blocks_first);
/// Moves each position in a block to an image of its own. `blocks` are for the axes from 1 on.
Value* add_space_to_batch(const Builder& builder, Value* x, const Shape& blocks);
Value* add_batch_to_space(const Builder& builder, Value* x, const Shape& blocks);
Value* add_tile(const Builder& builder, Value* x, Value* repeats);
/// The first `batch_axes` axes are common to x and the indices.
Value* add_gather(const Builder& builder, Value* x, Value* indices, int64_t axis,
                  int64_t batch_axes);
/// Whether each of `depth` places along a new axis is the one that an index names.
Value* add_one_hot(const Builder& builder, Value* indices, Value* depth, int64_t axis);
/// Pads with the one element of `fill`, which may be computed.
Value* add_constant_pad(const Builder& builder, Value* x, Value* pads, Value* fill);
/// Cuts one axis into consecutive pieces.
std::vector<Value*> add_split(const Builder& builder, Value* x, int axis, const Shape& sizes);

/// Takes a transposed convolution's weights from [C, O / groups, ...] to [O, C / groups, ...].
Value* transposed_weights(const Builder& builder, Value* weights, int64_t groups);
/// Completes the scales or sizes of a Resize that are given for some axes only.
Value* target_of_all_axes(const Builder& builder, Value* x, Value* target, const Shape& axes);

}  // namespace dwell
