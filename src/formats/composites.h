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
Value* add_bitwise_not(const Builder& builder, Value* x);
/// Rounds down, and not towards 0.
Value* add_floor_division(const Builder& builder, Value* x, Value* divisor);
/// The angle of the point (x, y), as C's atan2 gives it.
Value* add_atan2(const Builder& builder, Value* y, Value* x);
/// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta.
Value* add_response_norm(const Builder& builder, Value* x, int64_t size, float alpha, float beta,
                         float bias);

/// A Quantize and a Dequantize. Activations of 16 bits have no kernels, so for those they are float
/// arithmetic that rounds alike, and of which the passes cancel the casts.
Value* add_quantize(const Builder& builder, Value* x, const Quantization& parameters, DType dtype);
Value* add_dequantize(const Builder& builder, Value* stored, const Quantization& parameters);
/// Repeats each of the scales or zero points along an axis `block` times, up to the size of x
/// there.
Value* spread_over_blocks(const Builder& builder, Value* parameters, Value* x, int64_t axis,
                          int64_t block);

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
/// The same for a list of `count` sizes that may be computed. A size of -1 takes what is left.
std::vector<Value*> add_split(const Builder& builder, Value* x, int axis, Value* sizes,
                              int64_t count);
std::vector<Value*> add_even_split(const Builder& builder, Value* x, int axis, int64_t count);
/// A Gather that gives 0 for an index outside the axis, which includes each negative one.
Value* gather_or_zero(const Builder& builder, Value* x, int axis, Value* indices);
/// Pools one axis into `bins`, a list of one. They overlap unless they divide it.
Value* add_adaptive_pool(const Builder& builder, Reduce::Kind kind, Value* x, int axis,
                         Value* bins);

/// Takes a transposed convolution's weights from [C, O / groups, ...] to [O, C / groups, ...].
Value* transposed_weights(const Builder& builder, Value* weights, int64_t groups);
/// Completes the scales or sizes of a Resize that are given for some axes only.
Value* target_of_all_axes(const Builder& builder, Value* x, Value* target, const Shape& axes);

}  // namespace dwell
