// A channel Gather, Slice or Concat computes nothing: each channel of its result is some channel
// of a tensor that was computed. A map says which. In 8 bits a map also runs through Lookups, since
// the inputs of a Concat are requantized by them.
//
// Two passes use the maps. `sort_channels` lets each producer write its channels in the order in
// which they are read, and `dissolve_gathers` lets each reader take them where they lie.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace dwell::passes {

struct Channel {
  static constexpr int kUnchanged = -1;

  Value* source = nullptr;
  int64_t index = 0;
  /// Which of the maps' tables the channel has passed through.
  int table = kUnchanged;
};

/// No channel of a source appears twice.
struct ChannelMap {
  std::vector<Channel> channels;
  /// Whether a Gather took part. Slices and Concats alone are left to the planner's views.
  bool gathered = false;
  /// The file's nodes that the map stands for, back to the last Concat.
  std::vector<std::string> sources;
};

using Table = std::array<uint8_t, 256>;

Table identity_table();
/// The table of a Lookup within uint8, or of a view that only gives such bytes another scale.
std::optional<Table> table_of(const Node& node);

class ChannelMaps {
 public:
  /// Records the map of the node's result, if it has one. Nodes must come in order.
  bool trace(const Node& node);
  /// The recorded map, or null.
  const ChannelMap* find(const Value* value) const;
  /// The recorded map, or else the image's own channels.
  ChannelMap of(Value* image) const;
  const Table& table(int index) const { return tables_[index]; }

 private:
  std::optional<ChannelMap> map_of(const Node& node);
  ChannelMap looked_up(ChannelMap map, const Table& table);

  std::unordered_map<const Value*, ChannelMap> maps_;
  std::vector<Table> tables_;
  int64_t mapped_channels_ = 0;
};

bool has_channel_gather(const Graph& graph);

}  // namespace dwell::passes
