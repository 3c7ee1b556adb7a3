#include "quantize/qdq.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/tensors.h"

namespace dwell::quantizer {
namespace {

/// The names of the constants that a conversion reads.
struct Parameters {
  std::string scale;
  std::string zero_point;
  /// If they are lists.
  std::optional<int64_t> axis;
};

std::string add_conversion(GraphEditor& editor, const std::string& wish, const std::string& type,
                           const std::string& tensor, const Parameters& parameters) {
  EditedNode& node = editor.add_node(wish, type, {tensor, parameters.scale, parameters.zero_point});
  if (parameters.axis) node.set_attribute("axis", *parameters.axis);
  return node.name;
}

std::string add_rounding(GraphEditor& editor, const std::string& name, const std::string& tensor,
                         const Parameters& parameters) {
  const std::string bytes =
      add_conversion(editor, name + "_quantized", "QuantizeLinear", tensor, parameters);
  return add_conversion(editor, name + "_dequantized", "DequantizeLinear", bytes, parameters);
}

/// For tensors that are already in steps.
Parameters add_parameters(GraphEditor& editor, const std::string& name, const Ranges& ranges) {
  const bool are_lists = ranges.has_own_zero_points();
  const Shape shape = are_lists ? Shape{std::ssize(ranges.zero_points)} : Shape();
  const std::vector<float> ones(ranges.zero_points.size(), 1);
  return {editor.add_constant(name + "_scale", make_tensor(shape, ones)),
          editor.add_constant(name + "_zero_point", make_tensor(shape, ranges.zero_points)),
          are_lists ? std::optional<int64_t>(1) : std::nullopt};
}

std::string add_in_steps(GraphEditor& editor, const Operand& source, size_t rank,
                         std::span<const float> steps) {
  Shape shape;
  if (std::ranges::count(steps, steps[0]) != std::ssize(steps)) {
    shape.assign(rank - source.axis.value(), 1);
    shape[0] = source.channels;
  }
  Tensor factors(DType::f32, shape);
  std::ranges::transform(steps.first(factors.size()), factors.elements<float>().begin(),
                         [](float step) { return 1 / step; });
  const std::string name(source.tensor);
  const std::string constant = editor.add_constant(name + "_factors", factors);
  return editor.add_node(name + "_in_steps", "Mul", {name, constant}).name;
}

/// Lets an input of a node read integers with a scale for each filter.
template <class Integer>
void replace_constant(GraphEditor& editor, Network::Use use, const std::string& name,
                      const Tensor& integers, const std::vector<float>& scales, int64_t axis) {
  const Parameters parameters = {
      editor.add_constant(name + "_scale", make_tensor(scales)),
      editor.add_constant(name + "_zero_point", make_tensor(std::vector<Integer>(scales.size()))),
      axis};
  const std::string stored = editor.add_constant(name + "_quantized", integers);
  editor.node(use.node).set_input(use.slot, add_conversion(editor, name + "_dequantized",
                                                           "DequantizeLinear", stored, parameters));
}

void write_weights(GraphEditor& editor, const Layer& layer, const RoundedLayer& rounded) {
  const std::string name = editor.node(layer.node).inputs[1];
  replace_constant<int8_t>(editor, {layer.node, 1}, name, rounded.weights, rounded.scales,
                           layer.filters->axis);
  if (!layer.bias_use) return;
  replace_constant<int32_t>(editor, *layer.bias_use, name + "_bias", make_tensor(rounded.bias),
                            rounded.scales, 0);
}

}  // namespace

QdqWriter::QdqWriter(const Network& network, std::span<const Layer> layers,
                     std::vector<LayerStatistics> statistics, Feed sample, const Workers& workers)
    : network_(network),
      layers_(layers),
      statistics_(std::move(statistics)),
      sample_(std::move(sample)),
      workers_(workers),
      roundings_(layers.size()) {}

std::string QdqWriter::write(const std::vector<bool>& is_quantized) {
  const std::vector<Group> groups = find_groups(network_, layers_, is_quantized, sample_, workers_);
  std::vector<Ranges> ranges(groups.size());
  workers_.for_each(groups.size(), [&](size_t index) {
    ranges[index] = choose_ranges(groups[index], layers_, statistics_);
    for (const Group::Reader& reader : groups[index].readers) {
      if (!layers_[reader.layer].filters) continue;
      const std::vector<float> steps = ranges[index].steps_for(reader);
      if (roundings_[reader.layer].steps == steps) continue;
      roundings_[reader.layer] = {
          steps, round_layer(layers_[reader.layer], statistics_[reader.layer].moments, steps)};
    }
  });
  return network_.edited([&](GraphEditor& editor) {
    for (size_t index = 0; index < groups.size(); ++index) {
      write_group(editor, groups[index], ranges[index]);
    }
  });
}

void QdqWriter::write_group(GraphEditor& editor, const Group& group, const Ranges& ranges) const {
  const Parameters parameters =
      add_parameters(editor, std::string(group.sources[0].tensor), ranges);
  std::map<std::string, std::string> rounded;
  for (std::span steps(ranges.steps); const Operand& source : group.sources) {
    const std::string name(source.tensor);
    const std::string scaled =
        add_in_steps(editor, source, network_.shape(name)->size(), steps.first(source.channels));
    const std::string bytes =
        add_conversion(editor, name + "_quantized", "QuantizeLinear", scaled, parameters);
    // A product of activations has no weights to take the step.
    Parameters back = parameters;
    if (!source.axis) back.scale = editor.add_constant(name + "_step", make_scalar(steps[0]));
    rounded[name] = add_conversion(editor, name + "_dequantized", "DequantizeLinear", bytes, back);
    steps = steps.subspan(source.channels);
  }
  for (const size_t node : group.selections) {
    for (std::string& input : editor.node(node).inputs) {
      if (rounded.contains(input)) input = rounded[input];
    }
  }
  for (const Group::Reader& reader : group.readers) {
    const Layer& layer = layers_[reader.layer];
    std::string& input = editor.node(layer.node).inputs[reader.slot];
    // Behind selections this changes no value, but runtimes look for it ahead of each layer.
    if (!rounded.contains(input)) rounded[input] = add_rounding(editor, input, input, parameters);
    input = rounded[input];
    if (layer.filters) write_weights(editor, layer, roundings_[reader.layer].layer);
  }
}

}  // namespace dwell::quantizer
