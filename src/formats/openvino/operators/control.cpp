// Layers that run a body: If, Loop and TensorIterator.
#include <algorithm>
#include <array>

#include <functional>
#include "formats/control_flow.h"
#include "formats/openvino/operators.h"
#include "ops/shape/gather.h"

namespace dwell::openvino {
namespace {

Value* result_at(const LayerValues& results, size_t layer) {
  require(results.contains(layer), "a layer that its body gives is no Result");
  return results.at(layer);
}

Value* set_all_outputs(Translation& node, const std::vector<Value*>& outputs) {
  require(outputs.size() == node.layer.outputs.size(), "its body gives ", outputs.size(),
          " outputs, not ", node.layer.outputs.size());
  return node.set_outputs(outputs);
}

std::vector<Value*> add_side(Translation& node, bool holds, Subgraph& graph) {
  const size_t side = holds ? 1 : 0;
  const Body& body = node.layer.bodies[side];
  LayerValues parameters;
  for (const PortMapping& input : body.inputs) {
    parameters[input.layer] = graph.capture(node.input(input.port));
  }
  const LayerValues results = node.add_body(side, graph.graph(), parameters);
  std::vector<Value*> outputs;
  for (const PortMapping& output : body.outputs) {
    Value* result = result_at(results, output.layer);
    // A scalar on one side and a list on the other make a list.
    const bool is_list = outputs.size() < node.layer.outputs.size() &&
                         node.layer.outputs[outputs.size()].shape.size() == 1;
    const bool is_scalar = result->has_shape && result->rank() == 0;
    outputs.push_back(is_list && is_scalar ? node.in(graph.graph()).reshape(result, {1}) : result);
  }
  return outputs;
}

Value* branch(Translation& node) {
  require(node.layer.bodies.size() == 2, "it must have two bodies");
  return set_all_outputs(node, add_branch(node, node.input(0), [&](bool holds, Subgraph& graph) {
                           return add_side(node, holds, graph);
                         }));
}

bool steps_by(const PortMapping& mapping, int64_t size) {
  return mapping.stride == size || mapping.stride == -size;
}

/// Throws unless the parts follow each other over the whole axis, which has `size` if it is known.
void check_parts(const PortMapping& mapping, bool is_dense, std::optional<int64_t> size) {
  const bool is_forward = mapping.stride > 0;
  const int64_t first = is_forward ? mapping.start : mapping.end;
  const int64_t last = is_forward ? mapping.end : mapping.start;
  require<UnsupportedError>(
      is_dense && first == 0 &&
          (last == -1 || (size && !is_free(*size) && (last == *size || last == *size - 1))),
      "a port map that skips or repeats elements of an axis is not supported");
}

/// A Loop or a TensorIterator while it is translated.
class LoopTranslation {
 public:
  LoopTranslation(Translation& node, LoopStart start)
      : node_(node), body_(only_body(node.layer)), start_(std::move(start)) {
    for (const PortMapping& input : body_.inputs) {
      if (input.axis) {
        limit_turns(input);
      } else if (input.purpose.empty() && body_.back_edges.contains(input.layer)) {
        carried_layers_.push_back(input.layer);
        start_.carried.push_back(node.input(input.port));
      }
    }
    require(start_.most_turns != nullptr, "it has no input to walk along");
  }

  std::vector<Value*> add() const {
    const std::vector<Value*> results =
        add_loop(node_, start_, std::bind_front(&LoopTranslation::read_turn, this));
    size_t last = carried_layers_.size();
    size_t joined = last + std::ranges::count_if(body_.outputs, [&](const PortMapping& output) {
                      return is_last(output);
                    });
    std::vector<Value*> outputs;
    for (const PortMapping& output : body_.outputs) {
      if (!output.purpose.empty()) continue;
      outputs.push_back(results[output.axis       ? joined++
                                : is_last(output) ? last++
                                                  : carried_index(output)]);
    }
    return outputs;
  }

 private:
  static const Body& only_body(const Layer& layer) {
    require(layer.bodies.size() == 1, "it must have one body");
    return layer.bodies[0];
  }

  /// Beyond the carried values if no back edge leaves the output's Result.
  size_t carried_index(const PortMapping& output) const {
    const auto source = [&](size_t parameter) { return body_.back_edges.at(parameter); };
    return std::ranges::find(carried_layers_, output.layer, source) - carried_layers_.begin();
  }

  bool is_last(const PortMapping& output) const {
    return output.purpose.empty() && !output.axis &&
           carried_index(output) == carried_layers_.size();
  }

  void limit_turns(const PortMapping& input) {
    Value* whole = node_.input(input.port);
    const int axis = normalize_axis(input.axis.value_or(0), rank_of(*whole));
    require(input.part_size > 0 && input.part_size <= INT32_MAX, "a part has the size ",
            input.part_size);
    check_parts(input, steps_by(input, input.part_size), whole->shape[axis]);
    Value* parts =
        node_.combine(Function::div, node_.size_along(whole, axis), node_.list({input.part_size}));
    start_.most_turns = start_.most_turns != nullptr
                            ? node_.combine(Function::min, start_.most_turns, parts)
                            : parts;
  }

  Value* parameter(const PortMapping& input, Subgraph& graph, Value* turn) const {
    const Builder builder = node_.in(graph.graph());
    if (!input.purpose.empty()) {
      require<UnsupportedError>(input.purpose == "current_iteration", "the purpose '",
                                input.purpose, "' is not supported");
      const Layer& layer = body_.document.layers[input.layer];
      require(!layer.outputs.empty(), "the current iteration is no Parameter");
      const Port& port = layer.outputs[0];
      const DType dtype = port.precision.empty() ? DType::i64 : to_dtype(port.precision);
      return builder.cast(builder.reshape(turn, Shape(port.shape.size(), 1)), dtype);
    }
    Value* whole = graph.capture(node_.input(input.port));
    if (!input.axis) return whole;
    // Unlike a Slice, a Gather has the same shape in every turn.
    Value* offsets = builder.count_to(builder.list({input.part_size}));
    if (input.stride < 0)
      offsets = builder.combine(Function::add, offsets, builder.list({input.stride}));
    Value* begin = builder.combine(Function::mul, turn, builder.list({input.stride}));
    return builder.move(Gather(*input.axis),
                        {whole, builder.combine(Function::add, begin, offsets)});
  }

  LoopTurn read_turn(Subgraph& graph, Value* turn, const std::vector<Value*>& carried) const {
    LayerValues parameters;
    for (size_t index = 0; const size_t layer : carried_layers_)
      parameters[layer] = carried[index++];
    for (const PortMapping& input : body_.inputs) {
      // The number of the turn also takes the place of a value that is carried.
      if (!input.purpose.empty() || !parameters.contains(input.layer)) {
        parameters[input.layer] = parameter(input, graph, turn);
      }
    }
    const LayerValues results = node_.add_body(0, graph.graph(), parameters);
    LoopTurn next;
    for (const size_t layer : carried_layers_) {
      next.carried.push_back(result_at(results, body_.back_edges.at(layer)));
    }
    for (const PortMapping& output : body_.outputs) {
      Value* result = result_at(results, output.layer);
      if (!output.purpose.empty()) {
        require<UnsupportedError>(output.purpose == "execution_condition", "the purpose '",
                                  output.purpose, "' is not supported");
        next.condition = result;
      } else if (output.axis) {
        // Where parts have no fixed size, the stride only gives the direction.
        check_parts(
            output,
            steps_by(output, 1) || (output.part_size > 0 && steps_by(output, output.part_size)),
            declared_size(output));
        // OpenVINO joins scalars as lists of one.
        if (result->has_shape && result->rank() == 0) {
          result = node_.in(graph.graph()).reshape(result, {1});
        }
        next.parts.push_back({result, {*output.axis, output.stride < 0}});
      } else if (is_last(output)) {
        next.last.push_back(result);
      }
    }
    return next;
  }

  std::optional<int64_t> declared_size(const PortMapping& output) const {
    const auto port = std::ranges::find(node_.layer.outputs, output.port, &Port::id);
    if (port == node_.layer.outputs.end() || port->shape.empty()) return std::nullopt;
    return port->shape[normalize_axis(output.axis.value_or(0), port->shape.size())];
  }

  Translation& node_;
  const Body& body_;
  LoopStart start_;
  /// The Parameters that back edges lead to.
  std::vector<size_t> carried_layers_;
};

Value* loop(Translation& node) {
  Value* count = node.reshape(node.cast(node.input(0), DType::i64), {1});
  Value* is_endless = node.compare(Compare::Kind::less, count, node.list({0}));
  const LoopStart start = {.most_turns = node.where(is_endless, node.list({INT64_MAX}), count),
                           .condition = node.input(1)};
  return set_all_outputs(node, LoopTranslation(node, start).add());
}

Value* tensor_iterator(Translation& node) {
  return set_all_outputs(node, LoopTranslation(node, {}).add());
}

constexpr auto kControlOperators = std::to_array<Operator>({
    {"If", branch},
    {"Loop", loop},
    {"TensorIterator", tensor_iterator},
});

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace dwell::openvino
