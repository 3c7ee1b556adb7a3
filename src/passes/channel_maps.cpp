#include "passes/channel_maps.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/resize.h"
#include "passes/arithmetic.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

bool is_channel_gather(const Node& node) {
  const auto* gather = node.as<Gather>();
  return gather != nullptr && is_image(*node.inputs[0]) && normalize_axis(gather->axis, 4) == 1 &&
         node.inputs[1]->constant && node.inputs[1]->rank() == 1;
}

/// The channels that a Gather or a Slice takes.
std::optional<Shape> taken_channels(const Node& node) {
  Shape indices;
  if (const std::optional<SliceRange> range = sliced_channels(node)) {
    for (int64_t index = 0; index < range->count; ++index) {
      indices.push_back(range->begin + index * range->step);
    }
    return indices;
  }
  if (!is_channel_gather(node)) return std::nullopt;
  const int64_t channels = node.inputs[0]->shape[1];
  indices = known_integers(*node.inputs[1]).value();
  for (int64_t& index : indices) {
    if (index < -channels || index >= channels) return std::nullopt;
    if (index < 0) index += channels;
  }
  return indices;
}

bool has_repeats(const ChannelMap& map) {
  std::map<const Value*, std::vector<bool>> seen;
  for (const Channel& channel : map.channels) {
    std::vector<bool>& of_source = seen[channel.source];
    of_source.resize(channel.source->shape[1]);
    if (of_source[channel.index]) return true;
    of_source[channel.index] = true;
  }
  return false;
}

}  // namespace

Table identity_table() {
  Table table;
  std::iota(table.begin(), table.end(), 0);
  return table;
}

std::optional<Table> table_of(const Node& node) {
  const Value* x = node.input(0);
  if (x == nullptr || x->dtype != DType::u8 || node.output()->dtype != DType::u8) return {};
  if (const auto* lookup = node.as<Lookup>()) return lookup->table;
  const auto* reshape = node.as<Reshape>();
  if (reshape == nullptr || reshape->rule != Reshape::Rule::identity) return std::nullopt;
  return identity_table();
}

bool ChannelMaps::trace(const Node& node) {
  if (!node.op || !is_image(*node.output()) || !is_per_tensor(*node.output())) return false;
  std::optional<ChannelMap> map = map_of(node);
  if (!map || map->channels.empty()) return false;
  // Every map keeps the names of all the nodes behind it, so a long chain starts afresh.
  constexpr size_t kLongestChain = 64;
  if (map->sources.size() > kLongestChain) return false;
  const bool can_repeat = node.as<Concat>() != nullptr || node.as<Gather>() != nullptr;
  if (can_repeat && has_repeats(*map)) return false;
  map->sources.insert(map->sources.end(), node.sources.begin(), node.sources.end());
  maps_.emplace(node.output(), std::move(*map));
  return true;
}

const ChannelMap* ChannelMaps::find(const Value* value) const {
  const auto found = maps_.find(value);
  return found != maps_.end() ? &found->second : nullptr;
}

ChannelMap ChannelMaps::of(Value* image) const {
  if (const ChannelMap* map = find(image)) return *map;
  ChannelMap map;
  for (int64_t index = 0; index < image->shape[1]; ++index) map.channels.push_back({image, index});
  return map;
}

std::optional<ChannelMap> ChannelMaps::map_of(const Node& node) {
  if (const auto table = table_of(node)) return looked_up(of(node.inputs[0]), *table);
  const auto keeps_values = [&](const Value* input) {
    return is_image(*input) && input->quantization == node.output()->quantization;
  };
  ChannelMap map;
  if (const auto* concat = node.as<Concat>()) {
    if (normalize_axis(concat->axis, 4) != 1 || !std::ranges::all_of(node.inputs, keeps_values)) {
      return std::nullopt;
    }
    for (Value* input : node.inputs) {
      const ChannelMap part = of(input);
      map.channels.insert(map.channels.end(), part.channels.begin(), part.channels.end());
      map.gathered = map.gathered || part.gathered;
    }
    return map;
  }

  const std::optional<Shape> indices = taken_channels(node);
  if (!indices || !keeps_values(node.inputs[0])) return std::nullopt;
  ChannelMap whole = of(node.inputs[0]);
  for (const int64_t index : *indices) map.channels.push_back(whole.channels[index]);
  map.gathered = whole.gathered || node.as<Gather>() != nullptr;
  map.sources = std::move(whole.sources);
  return map;
}

ChannelMap ChannelMaps::looked_up(ChannelMap map, const Table& table) {
  std::map<int, int> composed;
  for (Channel& channel : map.channels) {
    const auto [entry, is_new] = composed.try_emplace(channel.table, tables_.size());
    if (is_new) {
      Table both = table;
      if (channel.table != Channel::kUnchanged) {
        std::ranges::transform(tables_[channel.table], both.begin(),
                               [&](uint8_t stored) { return table[stored]; });
      }
      tables_.push_back(both);
    }
    channel.table = entry->second;
  }
  return map;
}

bool has_channel_gather(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), is_channel_gather);
}

bool mixes_channels(const Node& node) {
  const Conv* conv = as_constant_conv(node);
  return conv != nullptr && conv->groups == 1;
}

bool keeps_channels_apart(const Node& node) {
  const Value& x = *node.inputs[0];
  if (!is_image(*node.output()) || node.output()->shape[1] != x.shape[1]) return false;
  if (const Conv* conv = as_constant_conv(node)) {
    return conv->groups == x.shape[1] && has_constant_operands(node);
  }
  if (node.as<Elementwise>() != nullptr) return has_constant_operands(node);
  if (const auto* reduce = node.as<Reduce>()) return reduce->axes == Shape{2, 3};
  if (node.as<Resize>() != nullptr) return node.inputs[1]->constant.has_value();
  return node.as<Pool>() != nullptr;
}

Value* add_channels_of(Graph& graph, Node& node, Value* x, std::span<const int64_t> channels) {
  std::shared_ptr<const Op> op = node.op;
  std::vector<Value*> inputs = node.inputs;
  inputs[0] = x;
  if (node.as<Resize>() != nullptr) {
    inputs[1] = resize_parameters(graph, node, std::ssize(channels));
    return add_twin(graph, node, std::move(op), std::move(inputs));
  }

  const auto* conv = node.as<Conv>();
  for (size_t index = 1; index < inputs.size(); ++index) {
    const Value* constant = inputs[index];
    if (constant == nullptr) continue;
    if (conv != nullptr && index <= Conv::kBias) {
      inputs[index] = take_indices(graph, *constant, 0, channels);
    } else if (constant->constant.value().size() > 1) {
      inputs[index] = take_indices(graph, *constant, constant->rank() - 3, channels);
    }
  }
  if (conv != nullptr && conv->groups > 1) {
    Conv narrower = *conv;
    narrower.groups = std::ssize(channels);
    op = std::make_shared<const Conv>(std::move(narrower));
  }
  return add_twin(graph, node, std::move(op), std::move(inputs));
}

}  // namespace dwell::passes
