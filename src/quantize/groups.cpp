#include "quantize/groups.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "base/errors.h"
#include "graph/tensors.h"

namespace dwell::quantizer {
namespace {

constexpr size_t kImageRank = 4;

bool pads_with_zeros(const Network& network, const onnx::NodeProto& pad) {
  const std::optional<Tensor> fill = network.weights(input_of(pad, 2));
  return input_of(pad, 2).empty() || (fill && to_vector<float>(*fill) == std::vector{0.F});
}

std::span<const std::string_view> data_inputs(const onnx::NodeProto& node) {
  return std::span(node.inputs).first(node.op_type == "Concat" ? node.inputs.size() : 1);
}

/// Where an input decides what is selected, one sample cannot tell where the channels go.
bool has_fixed_parameters(const Network& network, const onnx::NodeProto& node) {
  return std::ranges::none_of(std::span(node.inputs).subspan(data_inputs(node).size()),
                              [&](auto parameter) { return network.varies(parameter); });
}

bool is_selection(const Network& network, const onnx::NodeProto& node) {
  const bool selects =
      is_any(node, {"Concat", "DepthToSpace", "Flatten", "Gather", "Identity", "MaxPool", "Reshape",
                    "Slice", "SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze"}) ||
      (is_any(node, {"Resize"}) && text_attribute(node, "mode", "nearest") == "nearest" &&
       text_attribute(node, "coordinate_transformation_mode", "") != "tf_crop_and_resize") ||
      (is_any(node, {"Pad"}) && pads_with_zeros(network, node));
  return selects && (node.op_type == "Split" || node.outputs.size() == 1) &&
         std::ranges::all_of(data_inputs(node), [&](auto x) { return network.is_activation(x); }) &&
         has_fixed_parameters(network, node);
}

/// For each tensor, a group of the readers that take it as it is.
void add_direct_groups(std::span<const Group::Reader> readers, std::span<const Layer> layers,
                       std::vector<Group>& groups) {
  std::map<std::pair<std::string_view, std::optional<int>>, size_t> places;
  for (Group::Reader reader : readers) {
    const Operand& operand = layers[reader.layer].operands[reader.slot];
    const auto [place, is_new] = places.try_emplace({operand.tensor, operand.axis}, groups.size());
    if (is_new) groups.push_back({.sources = {operand}});
    reader.origins.resize(operand.channels);
    std::iota(reader.origins.begin(), reader.origins.end(), 0);
    groups[place->second].readers.push_back(std::move(reader));
  }
}

/// Finds the groups around selections. Where their channels go is left open.
class Gatherer {
 public:
  Gatherer(const Network& network, std::span<const Layer> layers,
           const std::vector<bool>& is_quantized)
      : network_(network) {
    for (size_t index = 0; index < layers.size(); ++index) {
      if (is_quantized[index] && layers[index].operands[0].axis == 1)
        layer_at_[layers[index].node] = index;
    }
    for (size_t node = network.nodes().size(); node-- > 0;) {
      const auto is_for_layers = [&](std::string_view tensor) {
        return !network.is_exposed(tensor) &&
               std::ranges::all_of(network.uses(tensor), [&](Network::Use use) {
                 return takes_bytes(use) || is_any(network.nodes()[use.node], {"Shape"});
               });
      };
      const onnx::NodeProto& proto = network.nodes()[node];
      if (is_selection(network, proto) && std::ranges::all_of(proto.outputs, is_for_layers)) {
        selections_.insert(node);
      }
    }
  }

  std::vector<Group> gather() {
    std::vector<Group> groups;
    for (const size_t node : selections_) {
      Group group = group_around(network_.nodes()[node].outputs[0]);
      if (!group.readers.empty() && std::ranges::all_of(group.sources, &is_image)) {
        groups.push_back(std::move(group));
      }
    }
    return groups;
  }

 private:
  static bool is_image(const Operand& source) { return source.axis.has_value(); }

  bool takes_bytes(Network::Use use) const {
    if (layer_at_.contains(use.node)) return use.slot == 0;
    return selections_.contains(use.node) &&
           use.slot < data_inputs(network_.nodes()[use.node]).size();
  }

  Operand as_source(std::string_view tensor) const {
    const Shape* shape = network_.shape(tensor);
    if (shape == nullptr || shape->size() != kImageRank || (*shape)[1] <= 0) return {tensor};
    return operand_of(network_, tensor, 1, (*shape)[1]);
  }

  /// It is empty if the tensor belongs to an earlier one.
  Group group_around(std::string_view start) {
    Group group;
    std::set<size_t> members;
    std::vector<std::string_view> pending = {start};
    const auto join = [&](size_t node) {
      if (!members.insert(node).second) return;
      std::ranges::copy(data_inputs(network_.nodes()[node]), std::back_inserter(pending));
      std::ranges::copy(network_.nodes()[node].outputs, std::back_inserter(pending));
    };
    while (!pending.empty()) {
      const std::string_view tensor = pending.back();
      pending.pop_back();
      if (tensor.empty() || !seen_.insert(tensor).second) continue;
      const onnx::NodeProto* producer = network_.producer(tensor);
      if (producer != nullptr && selections_.contains(producer - network_.nodes().data())) {
        join(producer - network_.nodes().data());
      } else {
        group.sources.push_back(as_source(tensor));
      }
      for (const Network::Use use : network_.uses(tensor)) {
        if (!takes_bytes(use)) continue;
        if (layer_at_.contains(use.node)) {
          group.readers.push_back({layer_at_.at(use.node)});
        } else {
          join(use.node);
        }
      }
    }
    group.selections.assign(members.begin(), members.end());
    return group;
  }

  const Network& network_;
  std::map<size_t, size_t> layer_at_;
  /// Those whose results only layers need.
  std::set<size_t> selections_;
  std::set<std::string_view> seen_;
};

/// Lets the group's selections read, in place of each source, the number of each channel: from 1
/// up, or down to it.
/// Returns the tensors in which its readers then find them.
std::vector<std::string> label_channels(const Group& group, std::span<const Layer> layers,
                                        bool counts_down, GraphEditor& editor) {
  std::map<std::string, std::string> labelled;
  for (float last = counts_down ? static_cast<float>(group.channels() + 1) : 0;
       const Operand& source : group.sources) {
    const std::string name(source.tensor);
    Tensor numbers(DType::f32, {source.channels, 1, 1});
    for (float& number : numbers.elements<float>()) number = counts_down ? --last : ++last;
    const std::string shape = editor.add_node(name + "_shape", "Shape", {name}).name;
    const std::string labels = editor.add_constant(name + "_labels", numbers);
    labelled[name] = editor.add_node(name + "_labelled", "Expand", {labels, shape}).name;
  }
  const auto relabel = [&](std::string& tensor) {
    if (labelled.contains(tensor)) tensor = labelled[tensor];
  };
  for (const size_t node : group.selections)
    std::ranges::for_each(editor.node(node).inputs, relabel);
  std::vector<std::string> tensors;
  for (const Group::Reader& reader : group.readers) {
    // Each reader gets a tensor of its own, so that its layer need not run.
    std::string& input = editor.node(layers[reader.layer].node).inputs[0];
    relabel(input);
    input = editor.add_node(text(input, "_read"), "Identity", {input}).name;
    tensors.push_back(input);
  }
  return tensors;
}

/// Nothing if a channel mixes those of the sources.
std::optional<std::vector<int64_t>> origins_in(const Tensor& labels) {
  const int64_t channels = labels.shape()[1];
  const int64_t inner = dense_pitches(labels.shape())[1];
  std::vector<int64_t> origins(channels, Group::kPadding);
  for (int64_t position = 0; const float label : labels.elements<float>()) {
    int64_t& origin = origins[position++ / inner % channels];
    if (!(label >= 1)) continue;
    const int64_t found = static_cast<int64_t>(label) - 1;
    if (origin != Group::kPadding && origin != found) return std::nullopt;
    origin = found;
  }
  return labels.size() > 0 ? std::optional(origins) : std::nullopt;
}

/// Runs the selections on the numbers of their channels, which serves for any way to spell a
/// shuffle. Drops the groups where that gives no clear answer, or another than the first count did.
void trace_channels(std::vector<Group>& groups, const Network& network,
                    std::span<const Layer> layers, bool counts_down, const Feed& sample,
                    const Workers& workers) {
  if (groups.empty()) return;
  std::vector<std::string> tensors;
  const std::string file = network.edited([&](GraphEditor& editor) {
    for (const Group& group : groups) {
      std::ranges::copy(label_channels(group, layers, counts_down, editor),
                        std::back_inserter(tensors));
    }
  });
  const std::vector<Tensor> labels = workers.load(file, tensors)(sample);
  std::vector<Group> traced;
  for (size_t next = 0; Group & group : groups) {
    const auto agree = [last = group.channels() - 1](int64_t up, int64_t down) {
      return up == Group::kPadding || up + down == last;
    };
    bool is_clear = true;
    for (Group::Reader& reader : group.readers) {
      const auto origins = origins_in(labels[next++]);
      is_clear = is_clear && origins &&
                 (!counts_down || std::ranges::equal(reader.origins, *origins, agree));
      if (origins && !counts_down) reader.origins = *origins;
    }
    if (is_clear) traced.push_back(std::move(group));
  }
  groups = std::move(traced);
}

}  // namespace

int64_t Group::channels() const {
  int64_t count = 0;
  for (const Operand& source : sources) count += source.channels;
  return count;
}

std::vector<Group> find_groups(const Network& network, std::span<const Layer> layers,
                               const std::vector<bool>& is_quantized, const Feed& sample,
                               const Workers& workers) {
  std::vector<Group> groups = Gatherer(network, layers, is_quantized).gather();
  trace_channels(groups, network, layers, /*counts_down=*/false, sample, workers);
  // A maximum across channels passes for the channel with the higher number.
  const auto has_max_pool = [&](const Group& group) {
    return std::ranges::any_of(
        group.selections, [&](size_t node) { return network.nodes()[node].op_type == "MaxPool"; });
  };
  if (std::ranges::any_of(groups, has_max_pool)) {
    trace_channels(groups, network, layers, /*counts_down=*/true, sample, workers);
  }
  std::vector<bool> has_group(layers.size());
  for (const Group& group : groups) {
    for (const Group::Reader& reader : group.readers) has_group[reader.layer] = true;
  }
  std::vector<Group::Reader> others;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (has_group[layer] || !is_quantized[layer]) continue;
    for (size_t slot = 0; slot < layers[layer].operands.size(); ++slot) {
      others.push_back({layer, slot});
    }
  }
  add_direct_groups(others, layers, groups);
  return groups;
}

}  // namespace dwell::quantizer
