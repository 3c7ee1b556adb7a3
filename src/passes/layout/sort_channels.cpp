#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/arithmetic.h"
#include "passes/layout/channel_maps.h"
#include "passes/layout/channel_subsets.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Where one channel of a convolution ends up. Sorting by this makes each reader's share one range,
/// in the reader's own order.
struct Destination {
  bool unused = true;
  std::vector<size_t> readers;
  int64_t place_in_first_reader = 0;

  auto operator<=>(const Destination&) const = default;
};

struct Source {
  std::vector<Destination> channels;
  bool gathered = false;
  /// Something reads it in order and without a Gather, and would need one after sorting.
  bool pinned = false;
};

using Sources = std::unordered_map<const Value*, Source>;

/// Notes the channels of `value`, if anything but another map reads it.
void note_reader(Value* value, size_t reader, const ChannelMaps& maps, Sources& sources) {
  bool is_read = value->is_output;
  bool needs_order = value->is_output;
  for (const Node* user : value->users) {
    if (maps.find(user->output()) != nullptr) continue;
    is_read = true;
    needs_order =
        needs_order || !mixes_channels(*user) ||
        std::find(user->inputs.begin() + 1, user->inputs.end(), value) != user->inputs.end();
  }
  if (!is_read) return;

  const ChannelMap map = maps.of(value);
  int64_t place = 0;
  for (const Channel& channel : map.channels) {
    Source& source = sources[channel.source];
    source.channels.resize(channel.source->shape[1]);
    source.gathered = source.gathered || map.gathered;
    source.pinned = source.pinned || (needs_order && !map.gathered);
    Destination& destination = source.channels[channel.index];
    if (std::exchange(destination.unused, false)) destination.place_in_first_reader = place;
    destination.readers.push_back(reader);
    ++place;
  }
}

/// Permutes the filters, and restores the old order with a Gather that the next pass dissolves.
void sort_filters(Graph& graph, Node& conv, const std::vector<Destination>& destinations) {
  Shape order(destinations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](int64_t a, int64_t b) { return destinations[a] < destinations[b]; });
  if (std::ranges::is_sorted(order)) return;

  Value* sorted = add_channels_of(graph, conv, conv.inputs[0], order);
  // A Lookup of the whole result stays next to the convolution, where it costs least.
  Node* last = &conv;
  if (Node* user = conv.output()->only_user(); user != nullptr && table_of(*user)) {
    sorted = add_twin(graph, *user, user->op, {sorted});
    last = user;
  }
  bypass(graph, *last,
         add_move(graph, Gather(1), {sorted, add_integers(graph, inverse(order))}, *last));
}

}  // namespace

void sort_channels(Graph& graph) {
  if (!has_channel_gather(graph)) return;
  const std::vector<Node*> nodes = graph.snapshot();
  ChannelMaps maps;
  for (const Node* node : nodes) maps.trace(*node);

  Sources sources;
  for (size_t index = 0; index < nodes.size(); ++index) {
    Value* value = nodes[index]->output();
    if (is_image(*value)) note_reader(value, index, maps, sources);
  }
  for (Node* node : nodes) {
    const auto found = sources.find(node->output());
    if (found == sources.end() || !found->second.gathered || found->second.pinned) continue;
    if (mixes_channels(*node) && has_constant_operands(*node)) {
      sort_filters(graph, *node, found->second.channels);
    }
  }
}

}  // namespace dwell::passes
