// A channel shuffle is spelled as a detour through other ranks. Each value on the way is described
// as a strided view of the image where it began. If the view comes back to an image in which only
// the channels have moved, the whole detour is one Gather.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "ops/known.h"
#include "ops/shape/gather.h"
#include "ops/shape/reshape.h"
#include "passes/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// `size` indices of one axis of the source, `pitch` apart.
struct Factor {
  int axis;
  int64_t size;
  int64_t pitch = 1;

  bool operator==(const Factor&) const = default;
};

/// The factors that an axis counts through, slowest first. An axis of size 1 has none.
using Axis = std::vector<Factor>;

struct View {
  Value* source = nullptr;
  std::vector<Axis> axes;
  /// The first index on each axis of the source.
  std::array<int64_t, 4> origin = {};
  std::vector<std::string> sources;
};

Axis whole_axis(const Value& image, int axis) {
  return image.shape[axis] == 1 ? Axis() : Axis{{axis, image.shape[axis]}};
}

View whole_view(Value* image) {
  View view{.source = image};
  for (int axis = 0; axis < 4; ++axis) view.axes.push_back(whole_axis(*image, axis));
  return view;
}

/// Takes factors from the front until they hold `count` elements times `symbols` free sizes.
std::optional<Axis> take_factors(std::deque<Factor>& factors, int64_t count, int64_t symbols) {
  Axis axis;
  while (count > 1 || symbols > 0) {
    if (factors.empty()) return std::nullopt;
    Factor& next = factors.front();
    if (is_free(next.size)) {
      if (symbols-- == 0) return std::nullopt;
    } else if (count % next.size == 0) {
      count /= next.size;
    } else if (count > 1 && next.size % count == 0) {
      next.size /= count;
      axis.push_back({next.axis, std::exchange(count, 1), next.pitch * next.size});
      continue;
    } else {
      return std::nullopt;
    }
    axis.push_back(next);
    factors.pop_front();
  }
  return axis;
}

bool reshape(View& view, const Shape& shape) {
  std::deque<Factor> factors;
  for (const Axis& axis : view.axes) factors.insert(factors.end(), axis.begin(), axis.end());
  const auto is_own = [&](int64_t size) {
    return std::ranges::count(view.source->shape, size) > 0;
  };

  // A free size that is not one of the source's takes whatever the others leave.
  int64_t spare_count = 1;
  int64_t spare_symbols = 0;
  for (const Factor& factor : factors) {
    spare_symbols += is_free(factor.size) ? 1 : 0;
    spare_count *= is_free(factor.size) ? 1 : factor.size;
  }
  int unknown = 0;
  for (const int64_t size : shape) {
    if (is_free(size)) {
      is_own(size) ? --spare_symbols : ++unknown;
    } else if (size == 0 || spare_count % size != 0) {
      return false;
    } else {
      spare_count /= size;
    }
  }
  if (unknown > 1) return false;

  view.axes.clear();
  for (const int64_t size : shape) {
    const bool is_named = is_free(size) && is_own(size);
    std::optional<Axis> axis = is_named        ? take_factors(factors, 1, 1)
                               : is_free(size) ? take_factors(factors, spare_count, spare_symbols)
                                               : take_factors(factors, size, 0);
    if (!axis || (is_named && (*axis)[0].size != size)) return false;
    view.axes.push_back(std::move(*axis));
  }
  return factors.empty();
}

/// Follows a Gather of one index, which drops its axis.
bool pick(View& view, const Node& gather) {
  const std::optional<Shape> indices = known_integers(*gather.inputs[1]);
  if (!indices || gather.inputs[1]->rank() != 0) return false;
  const auto axis = view.axes.begin() + normalize_axis(gather.as<Gather>()->axis, view.axes.size());
  if (axis->size() != 1) return false;
  const Factor factor = axis->front();
  const int64_t index = (*indices)[0];
  if (is_free(factor.size) || index < -factor.size || index >= factor.size) return false;
  view.origin[factor.axis] += (index < 0 ? index + factor.size : index) * factor.pitch;
  view.axes.erase(axis);
  return true;
}

bool follow(View& view, const Node& node) {
  // Every value on the way keeps the names of all the nodes before it.
  constexpr size_t kLongestDetour = 64;
  if (view.sources.size() > kLongestDetour) return false;
  const Value& result = *node.output();
  if (!result.has_shape || result.quantization != view.source->quantization) return false;
  view.sources.insert(view.sources.end(), node.sources.begin(), node.sources.end());
  if (const auto* transpose = node.as<Transpose>()) {
    const std::vector<Axis> old = std::exchange(view.axes, {});
    for (const int axis : transpose->order) view.axes.push_back(old[axis]);
    return true;
  }
  if (node.as<Reshape>() != nullptr) return reshape(view, result.shape);
  return node.as<Gather>() != nullptr && pick(view, node);
}

/// The indices that the view takes from `channel_axis`, if it takes every other axis whole.
std::optional<Shape> gathered_channels(const View& view, int channel_axis) {
  if (view.axes.size() != 4) return std::nullopt;
  for (int axis = 0; axis < 4; ++axis) {
    if ((view.axes[axis] == whole_axis(*view.source, axis)) == (axis == channel_axis)) return {};
  }
  Shape indices = {view.origin[channel_axis]};
  for (const Factor& factor : view.axes[channel_axis]) {
    if (is_free(factor.size)) return std::nullopt;
    for (const int64_t first : std::exchange(indices, {})) {
      for (int64_t index = 0; index < factor.size; ++index) {
        indices.push_back(first + index * factor.pitch);
      }
    }
  }
  return indices;
}

bool replace_by_gather(Graph& graph, Node& node, const View& view) {
  // The channels are last in a file whose Transposes have not been cancelled yet.
  for (const int axis : {1, 3}) {
    const std::optional<Shape> indices = gathered_channels(view, axis);
    if (!indices) continue;
    Value* gathered =
        add_move(graph, Gather(axis), {view.source, add_integers(graph, *indices)}, node);
    gathered->producer->sources = view.sources;
    supersede(graph, node, gathered);
    return true;
  }
  return false;
}

bool begins_detour(const Node& node) {
  const Value& x = *node.inputs[0];
  return node.as<Reshape>() != nullptr && x.rank() == 4 && !x.constant && is_per_tensor(x) &&
         std::ranges::count(x.shape, 0) == 0;
}

}  // namespace

void recognise_shuffles(Graph& graph) {
  std::unordered_map<const Value*, View> views;
  for (Node* node : graph.snapshot()) {
    if (node->inputs.empty()) continue;
    const auto found = views.find(node->inputs[0]);
    if (found == views.end() && !begins_detour(*node)) continue;
    View view = found != views.end() ? found->second : whole_view(node->inputs[0]);
    if (follow(view, *node) && !replace_by_gather(graph, *node, view)) {
      views.emplace(node->output(), std::move(view));
    }
  }
}

}  // namespace dwell::passes
