#include "passes/layout/channel_maps.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/limits.h"
#include "ops/known.h"
#include "ops/math/elementwise.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

bool is_channel_gather(const Node& node) {
  const auto* gather = node.as<Gather>();
  return gather != nullptr && is_image(*node.inputs[0]) && normalize_axis(gather->axis, 4) == 1 &&
         node.inputs[1]->constant && node.inputs[1]->rank() == 1;
}

/// The channels that a Gather or a Slice takes.
std::optional<Shape> taken_channels(const Node& node) {
  if (const std::optional<SliceRange> range = sliced_channels(node)) {
    Shape indices;
    for (int64_t index = 0; index < range->count; ++index) {
      indices.push_back(range->begin + index * range->step);
    }
    return indices;
  }
  if (!is_channel_gather(node)) return std::nullopt;
  return known_indices(*node.inputs[1], node.inputs[0]->shape[1]);
}

/// A map takes more memory than the image, if that has few pixels.
bool is_too_wide(const Value* value) {
  constexpr int64_t kMostChannels = 1 << 16;
  return value != nullptr && is_image(*value) && value->shape[1] > kMostChannels;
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
  if (is_too_wide(node.output()) || std::ranges::any_of(node.inputs, is_too_wide)) return false;
  std::optional<ChannelMap> map = map_of(node);
  if (!map || map->channels.empty()) return false;
  // Every map keeps the names of all the nodes behind it, so a long chain starts afresh.
  constexpr size_t kLongestChain = 64;
  if (map->sources.size() > kLongestChain) return false;
  const bool can_repeat = node.as<Concat>() != nullptr || node.as<Gather>() != nullptr;
  if (can_repeat && has_repeats(*map)) return false;
  map->sources.insert(map->sources.end(), node.sources.begin(), node.sources.end());
  mapped_channels_ += std::ssize(map->channels);
  MemoryLimit::check(mapped_channels_ * int64_t{sizeof(Channel)});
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
  if (joins_channels(node)) {
    if (!std::ranges::all_of(node.inputs, keeps_values)) return std::nullopt;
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

}  // namespace dwell::passes
