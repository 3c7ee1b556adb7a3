// The passes that give a quantized model its integer form, in their order.
//
// Importers write a quantized layer as Dequantize, float operators and Quantize. The first passes
// move those conversions until they touch the arithmetic, and the next fold each such triple into
// one integer node. Together they define the results, so later passes keep every bit.
//
// A fold replaces only the Quantize that it starts from. The float nodes above it then vanish,
// unless one of their values is an output of the graph.
#pragma once

#include "graph/graph.h"

namespace dwell::passes {

/// Gives each 8-bit value the parameters that its Quantize and Dequantize nodes state.
void label_integers(Graph& graph);
/// Writes the conversions of an image with a range for each channel as arithmetic around plain
/// bytes.
void split_channel_ranges(Graph& graph);
/// Shifts int8 activations to uint8. A Lookup converts where the graph begins or ends in int8.
void unsign_activations(Graph& graph);
/// Turns a MatMul with quantized weights, and the addition of its bias, into a 1x1 convolution.
void lower_quantized_matmuls(Graph& graph);
/// Moves each Dequantize down past the nodes that only select elements.
void sink_dequantize(Graph& graph);
/// Folds a factor for each channel of a Dequantize into the depthwise convolution after it.
void fold_input_ranges(Graph& graph);
/// Makes a constant that is added to each channel the bias of the convolution before it.
void absorb_biases(Graph& graph);
/// Folds a factor for each channel of a Quantize into the convolution before it.
void fold_output_ranges(Graph& graph);
/// Moves each Quantize up past the nodes that only select elements, and past clamps.
void hoist_quantize(Graph& graph);

/// Gives convolutions their integer form, or a note that says why not. One whose result is needed
/// in float still sums in integers.
void fold_integer_convs(Graph& graph);
/// The same for average pools, means and linear resizing.
void fold_integer_averages(Graph& graph);
/// The same for a softmax.
void fold_integer_softmaxes(Graph& graph);
/// The same for a LayerNorm.
void fold_integer_norms(Graph& graph);
/// The same for a product of two activations, which sums in integers whatever follows it.
void fold_integer_matmuls(Graph& graph);
/// Finds a PReLU that is spelt out with roundings in between, and makes it one node.
void collapse_prelus(Graph& graph);
/// Turns whatever depends on a single byte into one Lookup, or nothing if that changes no byte.
void tabulate(Graph& graph);
/// Turns exact arithmetic that ends in a Quantize into one Elementwise from and to uint8.
void fold_integer_arithmetic(Graph& graph);
/// Folds a Lookup that only clamps into the node before it.
void fold_integer_clamps(Graph& graph);

/// Notes on each float node why it is one.
void note_float_nodes(Graph& graph);
/// Turns the remaining conversions of activations into Elementwise nodes.
void lower_conversions(Graph& graph);

}  // namespace dwell::passes
