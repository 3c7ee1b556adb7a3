// A gathered image is replaced by the ranges of its sources that hold its channels, as they lie.
// A convolution in one group reads those with its weight columns permuted. A node that keeps
// channels apart runs on them and hands the permutation on. Anything else gets a real Gather.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "ops/math/elementwise.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/layout/channel_maps.h"
#include "passes/layout/channel_subsets.h"
#include "passes/list.h"
#include "passes/rewrite.h"
#include "passes/weights.h"

namespace dwell::passes {
namespace {

/// Beyond this, one Gather costs less than reading or running on so many narrow pieces.
constexpr size_t kMostRanges = 16;

/// Neighbouring channels of one source.
struct ChannelRange {
  Channel first;
  /// For each of them its place in the gathered image, or -1 if that does not have it.
  Shape places;

  int64_t first_place() const { return places[0]; }
};

/// Images that, side by side, hold the channels of a gathered image.
struct Arrangement {
  std::vector<Value*> pieces;
  /// For each channel of the pieces, as in `ChannelRange`.
  Shape places;
  /// Whether the pieces are whole tensors, which the planner can join without a copy.
  bool whole = true;
};

/// The fewest ranges that hold the map's channels. With `gaps`, they may hold others too.
std::vector<ChannelRange> ranges_of(const ChannelMap& map, bool gaps) {
  std::map<std::pair<const Value*, int>, std::map<int64_t, int64_t>> places_by_source;
  for (int64_t place = 0; place < std::ssize(map.channels); ++place) {
    const Channel& channel = map.channels[place];
    places_by_source[{channel.source, channel.table}][channel.index] = place;
  }
  std::vector<ChannelRange> ranges;
  for (const auto& [source, places] : places_by_source) {
    int64_t end = -1;
    for (const auto& [index, place] : places) {
      if (end < 0 || (index != end && !gaps)) ranges.push_back({map.channels[place]});
      ChannelRange& range = ranges.back();
      range.places.resize(index - range.first.index, -1);
      range.places.push_back(place);
      end = index + 1;
    }
  }
  std::ranges::sort(ranges, {}, &ChannelRange::first_place);
  return ranges;
}

/// For each channel of the gathered image, its index among the pieces.
Shape indices_of(const Shape& places) {
  Shape indices(std::ranges::max(places) + 1);
  for (int64_t index = 0; index < std::ssize(places); ++index) {
    if (places[index] >= 0) indices[places[index]] = index;
  }
  return indices;
}

bool has_gaps(const Arrangement& arrangement) { return std::ranges::min(arrangement.places) < 0; }

class Dissolver {
 public:
  explicit Dissolver(Graph& graph) : graph_(graph) {}

  void run() {
    for (Node* node : graph_.snapshot()) {
      if (trace(*node) || node->inputs.empty() || !is_gathered(node->inputs[0])) continue;
      const bool mixes = mixes_channels(*node);
      if (!mixes && !keeps_channels_apart(*node)) continue;
      const Arrangement& arrangement = arrange(node->inputs[0]);
      if (has_gaps(arrangement)) continue;
      add_sources(*node, maps_.find(node->inputs[0])->sources);
      mixes ? read_pieces(*node, arrangement) : run_on_pieces(*node, arrangement);
    }
    for (Value* value : gathered_) {
      const auto reads = [&](const Node* user) { return maps_.find(user->output()) == nullptr; };
      if (value->is_output || std::ranges::any_of(value->users, reads)) materialise(value);
    }
  }

 private:
  bool is_gathered(const Value* value) const {
    const ChannelMap* map = maps_.find(value);
    return map != nullptr && map->gathered;
  }

  /// A Lookup of a whole tensor stays one, and is a source.
  bool trace(const Node& node) {
    if (table_of(node) && maps_.find(node.inputs[0]) == nullptr) return false;
    if (!maps_.trace(node)) return false;
    if (is_gathered(node.output())) gathered_.push_back(node.output());
    return true;
  }

  bool keeps_bytes(const ChannelRange& range) const {
    const int table = range.first.table;
    return table == Channel::kUnchanged || maps_.table(table) == identity_table();
  }

  Value* add_piece(const ChannelRange& range, const Value& image) {
    const auto [source, begin, table] = range.first;
    Node& before = *image.producer;
    Value* piece = slice_channels(graph_, source, begin, begin + std::ssize(range.places), before);
    if (table == Channel::kUnchanged) return piece;
    if (keeps_bytes(range)) {
      piece = graph_.add(Reshape(Reshape::Rule::identity), {piece}, {}, &before);
    } else {
      Lookup lookup;
      lookup.table = maps_.table(table);
      piece = graph_.add(lookup, {piece}, maps_.find(&image)->sources, &before);
    }
    piece->quantization = image.quantization;
    return piece;
  }

  const Arrangement& arrange(const Value* image) {
    const auto [entry, is_new] = arrangements_.try_emplace(image);
    Arrangement& arrangement = entry->second;
    if (!is_new) return arrangement;

    const ChannelMap& map = *maps_.find(image);
    std::vector<ChannelRange> ranges = ranges_of(map, false);
    if (ranges.size() > kMostRanges) ranges = ranges_of(map, true);

    // Lookups write anyway, so they write one piece together.
    const auto in_place = [&](const ChannelRange& range) { return keeps_bytes(range); };
    std::ranges::stable_partition(ranges, in_place);
    std::vector<Value*> looked_up;
    for (const ChannelRange& range : ranges) {
      Value* piece = add_piece(range, *image);
      (in_place(range) ? arrangement.pieces : looked_up).push_back(piece);
      arrangement.places.insert(arrangement.places.end(), range.places.begin(), range.places.end());
      arrangement.whole = arrangement.whole && (!in_place(range) || piece == range.first.source);
    }
    if (!looked_up.empty()) {
      arrangement.pieces.push_back(join_channels(graph_, looked_up, *image->producer));
    }
    return arrangement;
  }

  void read_pieces(Node& node, const Arrangement& arrangement) {
    Conv conv = *node.as<Conv>();
    std::vector<Value*> inputs = node.inputs;
    inputs[Conv::kWeights] = take_indices(graph_, *inputs[Conv::kWeights], 1, arrangement.places);
    if (!conv.transposed && conv.window.axes == WindowAxes()) {
      conv.window = {};
      inputs.resize(std::max<size_t>(inputs.size(), Conv::kBias + 1));
      inputs[0] = arrangement.pieces[0];
      for (Value* piece : std::span(arrangement.pieces).subspan(1)) {
        conv.pieces.push_back(static_cast<int>(inputs.size()));
        inputs.push_back(piece);
      }
    } else {
      inputs[0] = join_channels(graph_, arrangement.pieces, node);
    }
    set_op(node, std::move(conv));
    Graph::set_inputs(node, std::move(inputs));
  }

  /// Joining Slices would copy them, so the node runs once on each, and its results are joined.
  void run_on_pieces(Node& node, const Arrangement& arrangement) {
    std::vector<Value*> pieces = arrangement.pieces;
    if (arrangement.whole) pieces = {join_channels(graph_, pieces, node)};
    std::span<const int64_t> places = arrangement.places;
    for (Value*& piece : pieces) {
      const int64_t width = piece->shape[1];
      piece = add_channels_of(graph_, node, piece, places.first(width));
      places = places.subspan(width);
    }
    Value* result = gather(join_channels(graph_, pieces, node), arrangement.places, node);
    result->name = node.output()->name;
    bypass(graph_, node, result);
    if (made_by<Gather>(result) != nullptr) trace(*result->producer);
  }

  Value* gather(Value* joined, const Shape& places, Node& before) {
    if (places[0] == 0 && std::ranges::is_sorted(places)) return joined;
    return add_move(graph_, Gather(1), {joined, add_integers(graph_, indices_of(places))}, before);
  }

  void materialise(Value* image) {
    const Arrangement& arrangement = arrange(image);
    Node& before = *image->producer;
    Value* joined = join_channels(graph_, arrangement.pieces, before);
    Value* result = gather(joined, arrangement.places, before);
    if (result->producer != nullptr) add_sources(*result->producer, maps_.find(image)->sources);
    graph_.replace(image, result);
  }

  Graph& graph_;
  ChannelMaps maps_;
  std::vector<Value*> gathered_;
  std::unordered_map<const Value*, Arrangement> arrangements_;
};

}  // namespace

void dissolve_gathers(Graph& graph) {
  if (has_channel_gather(graph)) Dissolver(graph).run();
}

}  // namespace dwell::passes
