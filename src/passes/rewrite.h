// The small edits that passes are made of. A pass walks `graph.snapshot()`, and skips the nodes
// that it has detached on the way; `as` is null for those.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "passes/patterns.h"

namespace dwell::passes {

template <class Kind>
void set_op(Node& node, Kind op) {
  node.op = std::make_shared<const Kind>(std::move(op));
}

/// Records that `node` also stands for these nodes of the file. A long list may repeat a name.
void add_sources(Node& node, const std::vector<std::string>& sources);
/// Records that `node` also does the work of `other`, which came after it.
void absorb_sources(Node& node, const Node& other);
/// The same for a node that came before it.
void inherit_sources(Node& node, const Node& earlier);
/// The same without a copy, for a node that is about to be removed.
void take_sources(Node& node, Node& earlier);

/// Removes `node`, whose users take the existing `value` in place of its output.
void bypass(Graph& graph, Node& node, Value* value);
/// Removes `node` in favour of a new `value`, which inherits the name and the quantization of its
/// output. The value's producer inherits the sources and the note.
void supersede(Graph& graph, Node& node, Value* value);

/// Replaces a node whose inputs are all constants by its results. Returns its first output as it
/// then is.
Value* fold_if_constant(Graph& graph, Node& node);

/// Adds a node that only moves the elements of input 0, ahead of `before`. The result keeps the
/// quantization, and is a constant if the inputs are.
Value* add_move(Graph& graph, std::shared_ptr<const Op> op, std::vector<Value*> inputs,
                Node& before);
template <class Kind>
Value* add_move(Graph& graph, Kind op, std::vector<Value*> inputs, Node& before) {
  return add_move(graph, std::shared_ptr<const Op>(std::make_shared<const Kind>(std::move(op))),
                  std::move(inputs), before);
}

/// Adds a node that does the work of `node` on other inputs, ahead of it.
Value* add_twin(Graph& graph, Node& node, std::shared_ptr<const Op> op, std::vector<Value*> inputs);

/// Gives `x` leading axes of size 1, up to `rank`.
Value* add_leading_axes(Graph& graph, Value* x, int rank, Node& before);

/// Shows a stack of matrices of rank 4 or less as images whose channels are the columns. Beyond
/// rank 2 the rows become pixels, which is what kernels tile over.
Value* rows_as_pixels(Graph& graph, Value* matrices, Node& before);
Value* pixels_as_rows(Graph& graph, Value* images, int rank, Node& before);

Value* add_integers(Graph& graph, const Shape& elements);

/// The constant scales or sizes of a Resize, for an image with another number of channels.
Value* resize_parameters(Graph& graph, const Node& resize, int64_t channels);
/// Channels `begin` to `end` of an image, or the image itself if those are all.
Value* slice_channels(Graph& graph, Value* image, int64_t begin, int64_t end, Node& before);
/// Concatenates along the channels, unless there is only one image.
Value* join_channels(Graph& graph, std::vector<Value*> images, Node& before);

}  // namespace dwell::passes
