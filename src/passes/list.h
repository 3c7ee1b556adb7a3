// The named passes. Each has a file of its own or shares one with its twin, and list.cpp orders
// them in phases.
//
// A pass may leave detached nodes and stale shapes behind: the manager sweeps and infers after one
// that changes a node's operator or inputs. It must work with free dimensions, and keep the results
// of 8-bit layers bit for bit, as well as those of the exact nodes of exactness.h.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace dwell::passes {

enum class Purpose : uint8_t {
  integer_form,  ///< defines a quantized model's results: runs there always, and elsewhere never
  speed,
};

struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
};

struct Phase {
  std::string_view name;
  std::span<const Pass> passes;
  Purpose purpose = Purpose::speed;
};

/// What follows `trim`, in order. `mark_exact_convs` and `mark_reproducible` come after them all.
std::span<const Phase> phases();

/// Makes the named tensors the outputs, if there are any. Inputs stay, used or not.
void trim(Graph& graph, const std::vector<std::string>& outputs);

/// Computes what depends only on constants and static sizes. Quantized weights stay quantized.
void propagate_constants(Graph& graph);
/// The same, and turns quantized weights that float layers read into floats. A float model needs
/// only this one.
void expand_constants(Graph& graph);
/// Makes a value that a loop only appends to a joined one, which is copied once and not in each
/// turn.
void join_appended(Graph& graph);
/// Removes nodes whose output is their input, and casts to integers and back that lose nothing,
/// even around the addition of a bias.
void drop_no_ops(Graph& graph);
/// Removes a Slice that takes one input of a Concat out again.
void cancel_concats(Graph& graph);
/// Turns a MatMul with constant weights into a 1x1 convolution between views.
void matmuls_to_convs(Graph& graph);
/// Names a LayerNorm that is written out as arithmetic, and gives it the scale and shift after it.
void recognise_layer_norms(Graph& graph);
/// Moves the norms and the elementwise work between linear layers onto the pixels that those use.
void tokens_as_pixels(Graph& graph);

/// Turns a detour through Reshapes and Transposes that only moves channels into a Gather.
void recognise_shuffles(Graph& graph);
/// Moves all work on channels-last tensors to [N, C, H, W], so that Transposes cancel.
void cancel_transposes(Graph& graph);
/// Writes every average of a whole map as a Reduce that keeps its axes.
void normalise_means(Graph& graph);
/// Makes a chain of Reshapes one or none, with a constant target.
void merge_reshapes(Graph& graph);
/// Moves elementwise work up past Reshapes and Transposes, to the convolution that feeds it.
void hoist_elementwise(Graph& graph);

/// Makes scalar operands part of their steps, and a chain of such steps one node.
void simplify_arithmetic(Graph& graph);
/// Names hard-swish, SiLU, GELU, PReLU and their kin where they are written out as arithmetic.
void recognise_activations(Graph& graph);
/// Turns x + x * gate into x * (gate + 1).
void fold_residual_gates(Graph& graph);
/// Moves a transposition of matrices, or a norm of whole images, out from between two Reshapes.
void join_reshapes(Graph& graph);

/// Lets convolutions and pools do the padding of a Pad before them.
void fold_pads(Graph& graph);
/// Drops the outer taps of a filter that meet only padding, as a dilated one's do on a small map.
void crop_filters(Graph& graph);
/// Moves a stride up to the producers of a result whose other pixels nothing reads.
void hoist_strides(Graph& graph);
/// Lets a convolution read the image whose even and odd pixels were stacked as its channels.
void fold_space_to_depth(Graph& graph);
/// Turns Slices, a convolution of each and their Concat into one convolution in groups.
void group_convolutions(Graph& graph);
/// Makes input 0 of an Elementwise node the full-size tensor whose producer it can best join.
void order_operands(Graph& graph);
/// Folds per-channel scales and shifts, such as batch norm, into the convolution before them.
void fold_output_scales(Graph& graph);
/// Makes a sum of convolutions and scaled copies of one tensor a single convolution.
void merge_branches(Graph& graph);
/// Moves an upsampling or a Pad behind the work on single pixels that follows it.
void enlarge_late(Graph& graph);
/// Makes a bias that dwarfs its filter an addition after the convolution.
void add_large_biases_last(Graph& graph);
/// Moves elementwise nodes into the epilogue of the float convolution that makes their input 0.
void fuse_epilogues(Graph& graph);
/// Folds the scales that are left into the convolution after them.
void fold_input_scales(Graph& graph);
/// Makes a chain of Elementwise nodes that pass on floats one node.
void merge_elementwise(Graph& graph);
/// Names a product, a softmax and a product as Attention, with the scale, biases and masks
/// between them.
void recognise_attention(Graph& graph);

/// Permutes filters, so that each reader of a gathered image finds its channels side by side.
void sort_channels(Graph& graph);
/// Lets the readers of a gathered image take its channels where they lie.
void dissolve_gathers(Graph& graph);
/// Gives a Pad or a Resample the four axes that kernels take, in their order.
void view_as_images(Graph& graph);
/// Lets the greatest or least of all a layer's results be searched for in the order that they lie.
void search_in_place(Graph& graph);
/// Turns a transposed convolution with few channels and no overlap into a 1x1 one and a copy.
void widen_transposed_convs(Graph& graph);

/// Moves the bias or residual, the activation and the rounding behind an 8-bit convolution that
/// dequantizes into it.
void fuse_activations(Graph& graph);
/// Tells the kernels which 8-bit convolutions Winograd's method computes without overflow.
void mark_small_sums(Graph& graph);

/// Tells the kernels which convolutions are among the exact nodes, or have weights of 0 that must
/// keep an input out of a sum.
void mark_exact_convs(Graph& graph);
/// Sets `Node::reproducible` throughout a graph in which at least half of the layers take bytes.
/// Any other is mostly a float model, which keeps the kernels that are fastest on each processor.
void mark_reproducible(Graph& graph);

}  // namespace dwell::passes
