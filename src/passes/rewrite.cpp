#include "passes/rewrite.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "graph/tensors.h"
#include "ops/folding.h"
#include "ops/known.h"
#include "ops/shape/concat.h"
#include "ops/shape/reshape.h"

namespace dwell::passes {
namespace {

Shape missing_axes(int rank) {
  return rank == 1 ? Shape{0, 2, 3} : rank == 2 ? Shape{2, 3} : Shape{1};
}

void drop_repeats(std::vector<std::string>& names) {
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

}  // namespace

void add_sources(Node& node, const std::vector<std::string>& sources) {
  // Thousands of nodes can fold into one, so a long list is searched only when it has to grow.
  constexpr size_t kLongestSearched = 64;
  std::vector<std::string>& names = node.sources;
  if (&names == &sources) return;
  for (const std::string& source : sources) {
    if (names.size() <= kLongestSearched) {
      if (std::ranges::find(names, source) != names.end()) continue;
    } else if (names.size() == names.capacity()) {
      drop_repeats(names);
      names.reserve(2 * names.size());
    }
    names.push_back(source);
  }
}

void absorb_sources(Node& node, const Node& other) {
  add_sources(node, other.sources);
  if (node.note.empty()) node.note = other.note;
}

void inherit_sources(Node& node, const Node& earlier) {
  const std::vector<std::string> own = std::exchange(node.sources, earlier.sources);
  add_sources(node, own);
  if (node.note.empty()) node.note = earlier.note;
}

void take_sources(Node& node, Node& earlier) {
  std::swap(node.sources, earlier.sources);
  absorb_sources(node, earlier);
}

void bypass(Graph& graph, Node& node, Value* value) {
  graph.replace(node.output(), value);
  Graph::remove(node);
}

void supersede(Graph& graph, Node& node, Value* value) {
  value->name = node.output()->name;
  value->quantization = node.output()->quantization;
  if (value->producer != nullptr) absorb_sources(*value->producer, node);
  bypass(graph, node, value);
}

Value* fold_if_constant(Graph& graph, Node& node) {
  if (!has_constant_inputs(node) || is_left_to_run(node)) return node.output();
  std::vector<Tensor> results;
  try {
    results = folded_outputs(node);
  } catch (const Error&) {
    rethrow_in(node.label());
  }
  Value* first = nullptr;
  for (size_t index = results.size(); index-- > 0;) {
    Value* output = node.outputs[index];
    first = graph.add_constant(std::move(results[index]), output->quantization);
    first->name = output->name;
    graph.replace(output, first);
  }
  Graph::remove(node);
  return first;
}

Value* add_move(Graph& graph, std::shared_ptr<const Op> op, std::vector<Value*> inputs,
                Node& before) {
  Node* node = graph.add_node(std::move(op), std::move(inputs), {}, &before);
  node->output()->quantization = node->inputs[0]->quantization;
  return fold_if_constant(graph, *node);
}

Value* add_twin(Graph& graph, Node& node, std::shared_ptr<const Op> op,
                std::vector<Value*> inputs) {
  Node* twin = graph.add_node(std::move(op), std::move(inputs), node.sources, &node);
  twin->note = node.note;
  twin->output()->quantization = node.output()->quantization;
  return twin->output();
}

Value* add_leading_axes(Graph& graph, Value* x, int rank, Node& before) {
  if (x->rank() >= rank) return x;
  Shape leading(rank - x->rank());
  std::iota(leading.begin(), leading.end(), 0);
  return add_move(graph, Reshape(Reshape::Rule::unsqueeze, leading), {x}, before);
}

Value* rows_as_pixels(Graph& graph, Value* matrices, Node& before) {
  const int rank = matrices->rank();
  Value* x = rank < 4 ? add_move(graph, Reshape(Reshape::Rule::unsqueeze, missing_axes(rank)),
                                 {matrices}, before)
                      : matrices;
  return rank > 2 ? add_move(graph, Transpose({0, 3, 1, 2}), {x}, before) : x;
}

Value* pixels_as_rows(Graph& graph, Value* images, int rank, Node& before) {
  Value* y = rank > 2 ? add_move(graph, Transpose({0, 2, 3, 1}), {images}, before) : images;
  return rank < 4
             ? add_move(graph, Reshape(Reshape::Rule::squeeze, missing_axes(rank)), {y}, before)
             : y;
}

Value* add_integers(Graph& graph, const Shape& elements) {
  return graph.add_constant(make_tensor(elements));
}

Value* resize_parameters(Graph& graph, const Node& resize, int64_t channels) {
  std::optional<Shape> sizes = known_integers(*resize.inputs[1]);
  if (!sizes) return resize.inputs[1];
  (*sizes)[1] = channels;
  return add_integers(graph, *sizes);
}

Value* slice_channels(Graph& graph, Value* image, int64_t begin, int64_t end, Node& before) {
  if (begin == 0 && end == image->shape[1]) return image;
  return add_move(
      graph, Slice(),
      {image, add_integers(graph, {begin}), add_integers(graph, {end}), add_integers(graph, {1})},
      before);
}

Value* join_channels(Graph& graph, std::vector<Value*> images, Node& before) {
  return images.size() == 1 ? images[0] : add_move(graph, Concat(1), std::move(images), before);
}

}  // namespace dwell::passes
