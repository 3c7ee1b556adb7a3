#include "plan/layouts.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <utility>

#include "plan/views.h"

namespace dwell {
namespace {

/// A reorder moves about an element per cycle, after the cost of starting a step.
int64_t reorder_cost(const Value& value) {
  constexpr int64_t kStepCycles = 200;
  return kStepCycles + element_count(value.shape);
}

Descriptor dense(const Value& value, Layout layout) {
  return Descriptor::dense(value.dtype, value.shape, layout);
}

class LayoutChooser {
 public:
  LayoutChooser(const Graph& graph, const Selector& selector) {
    for (const Node& node : std::views::reverse(graph.nodes())) {
      if (!is_empty(node)) look_ahead(node, selector);
    }
    forms_.reserve(graph.nodes().size());
    for (const Value* input : graph.inputs()) forms_[input] = {dense(*input, Layout::planar)};
  }

  /// Takes the nodes in order. Gives nothing for a view.
  std::optional<Candidate> choose(const Node& node) {
    const Options& options = options_.at(&node);
    if (options.is_view) {
      const Descriptor& source = forms_.at(node.inputs[0]).front();
      if (options.candidates.empty() || view_of(node, source)) {
        forms_[node.output()] = {view_or_reorder(node, source)};
        return std::nullopt;
      }
    }
    const Candidate best = cheapest(node, options.candidates);
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      if (best.kernel == nullptr || !needs_reorder(node, best, input)) continue;
      const Value& value = *node.inputs[input];
      forms_[&value].push_back(dense(value, best.reads(node, input).layout_for(value.shape)));
    }
    for (const Value* output : node.outputs) forms_[output] = {dense(*output, best.layout)};
    return best;
  }

 private:
  struct Options {
    bool is_view = false;
    /// Their costs include the look-ahead, and count from the cheapest. Those of a view are for
    /// when its input's pitches do not allow it.
    std::vector<Candidate> candidates;
  };

  void look_ahead(const Node& node, const Selector& selector) {
    Options& options = options_[&node];
    options.is_view = is_view(node);
    if (has_parts(node)) {
      options.candidates = selector.assemblies_for(node);
    } else if (!options.is_view) {
      options.candidates = selector.kernels_for(node);
    } else {
      return;
    }
    std::array<std::optional<int64_t>, 4> by_layout;
    for (Candidate& candidate : options.candidates) {
      std::optional<int64_t>& later = by_layout.at(static_cast<size_t>(candidate.layout));
      if (!later) later = penalty(*node.output(), dense(*node.output(), candidate.layout));
      candidate.cost += *later;
    }
    const int64_t least = std::ranges::min(options.candidates, {}, &Candidate::cost).cost;
    for (Candidate& candidate : options.candidates) candidate.cost -= least;
  }

  /// What later nodes lose if `value` lies like this. One reorder serves all of them, so it is
  /// never more than that.
  int64_t penalty(const Value& value, const Descriptor& lying, int depth = 0) const {
    if (depth > kDeepestViews) return 0;
    const int64_t reorder = reorder_cost(value);
    int64_t total = value.is_output && !lying.is_dense(Layout::planar) ? reorder : 0;
    for (size_t use = 0; use < value.users.size() && total < reorder; ++use) {
      const Node* user = value.users[use];
      const auto found = options_.find(user);
      if (found == options_.end()) continue;
      int64_t least = reorder;
      if (found->second.is_view) {
        if (const auto view = view_of(*user, lying)) {
          least = penalty(*user->output(), *view, depth + 1);
        }
      } else {
        for (const Candidate& candidate : found->second.candidates) {
          if (candidate.cost < least &&
              candidate.reads(*user, value.read_as[use]).is_met_by(lying)) {
            least = candidate.cost;
          }
        }
      }
      total += least;
    }
    return std::min(total, reorder);
  }

  /// The first of those that cost least, with the reorders of their inputs.
  Candidate cheapest(const Node& node, const std::vector<Candidate>& candidates) const {
    Candidate best;
    int64_t least = INT64_MAX;
    for (const Candidate& each : candidates) {
      int64_t cost = each.cost;
      for (size_t input = 0; input < node.inputs.size() && cost < least; ++input) {
        if (needs_reorder(node, each, input)) cost += reorder_cost(*node.inputs[input]);
      }
      if (cost >= least) continue;
      best = each;
      least = cost;
    }
    return best;
  }

  bool needs_reorder(const Node& node, const Candidate& candidate, size_t input) const {
    // Constants have no form here, as they are rearranged for free.
    if (node.inputs[input] == nullptr || node.inputs[input]->constant) return false;
    const auto forms = forms_.find(node.inputs[input]);
    if (forms == forms_.end()) return false;
    const Need need = candidate.reads(node, input);
    return std::ranges::none_of(forms->second,
                                [&](const Descriptor& form) { return need.is_met_by(form); });
  }

  std::unordered_map<const Node*, Options> options_;
  /// How each tensor will lie, and then its reorders, supposing that each has a buffer to itself.
  std::unordered_map<const Value*, std::vector<Descriptor>> forms_;
};

}  // namespace

Choices choose_layouts(const Graph& graph, const Selector& selector) {
  LayoutChooser chooser(graph, selector);
  Choices choices;
  for (const Node& node : graph.nodes()) {
    if (is_empty(node)) continue;
    if (const auto choice = chooser.choose(node)) choices.emplace(&node, *choice);
  }
  return choices;
}

}  // namespace dwell
