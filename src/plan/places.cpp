#include "plan/places.h"

#include <ranges>
#include <utility>

#include "plan/views.h"

namespace dwell {
namespace {

class PlaceChooser {
 public:
  PlaceChooser(Plan& plan, const Choices& choices) : plan_(plan), choices_(choices) {}

  Places choose() && {
    const Graph& graph = plan_.graph;
    for (int64_t index = 0; const Value* input : graph.inputs()) {
      places_.stored[input] = add_buffer(plan_, *input, Layout::planar,
                                         {.home = Buffer::Home::input, .place = index++});
    }
    for (int64_t index = 0; const Output& output : graph.outputs()) {
      places_.outputs.push_back(add_buffer(plan_, *output.value, Layout::planar,
                                           {.home = Buffer::Home::output, .place = index++}));
      add_destination(output.value, places_.outputs.back());
    }
    for (const Node& node : std::views::reverse(graph.nodes())) visit(node);
    return std::move(places_);
  }

 private:
  void visit(const Node& node) {
    if (is_empty(node)) return;
    const auto choice = choices_.find(&node);
    if (choice == choices_.end()) {
      if (!has_parts(node)) return;
      for (const Descriptor& destination : destinations_[node.output()]) {
        pass_to_inputs(node, destination);
      }
      return;
    }
    for (const Value* output : node.outputs) {
      places_.stored[output] = place(node, choice->second, *output);
    }
    if (choice->second.kernel == nullptr) pass_to_inputs(node, places_.stored[node.output()]);
  }

  void add_destination(const Value* value, Descriptor destination) {
    std::vector<Descriptor>& destinations = destinations_[value];
    if (destinations.size() < kMostPlaces) destinations.push_back(std::move(destination));
  }

  void pass_to_inputs(const Node& node, const Descriptor& result) {
    if (auto parts = parts_of(node, result)) {
      for (size_t input = 0; input < parts->size(); ++input) {
        add_destination(node.inputs[input], std::move((*parts)[input]));
      }
    }
  }

  Descriptor place(const Node& node, const Candidate& choice, const Value& value) {
    for (const Descriptor& destination : destinations_[&value]) {
      const bool can_write = choice.kernel != nullptr ? choice.writes(node).is_met_by(destination)
                                                      : parts_of(node, destination).has_value();
      if (can_write &&
          !disturbs_readers(value, Descriptor::dense(value.dtype, value.shape, choice.layout),
                            destination)) {
        return destination;
      }
    }
    return add_buffer(plan_, value, choice.layout);
  }

  /// Whether a reader that takes `value` as it would lie `alone` needs a copy once it is `moved`.
  bool disturbs_readers(const Value& value, const Descriptor& alone, const Descriptor& moved,
                        int depth = 0) const {
    if (depth > kDeepestViews) return false;
    for (size_t use = 0; use < value.users.size(); ++use) {
      const Node* user = value.users[use];
      if (is_empty(*user)) continue;
      const auto choice = choices_.find(user);
      if (choice == choices_.end()) {
        if (view_of(*user, alone) && !view_of(*user, moved)) return true;
        if (disturbs_readers(*user->output(), view_or_reorder(*user, alone),
                             view_or_reorder(*user, moved), depth + 1)) {
          return true;
        }
      } else if (choice->second.kernel != nullptr) {
        const Need need = choice->second.reads(*user, value.read_as[use]);
        if (need.is_met_by(alone) && !need.is_met_by(moved)) return true;
      }
    }
    return false;
  }

  Plan& plan_;
  const Choices& choices_;
  Places places_;
  /// Where each tensor's elements have to get to. Making it in one of them saves a copy.
  std::unordered_map<const Value*, std::vector<Descriptor>> destinations_;
};

}  // namespace

Places choose_places(Plan& plan, const Choices& choices) {
  return PlaceChooser(plan, choices).choose();
}

Descriptor add_buffer(Plan& plan, const Value& value, Layout layout, Buffer buffer) {
  Descriptor tensor = Descriptor::dense(value.dtype, value.shape, layout);
  tensor.buffer = static_cast<int>(plan.buffers.size());
  buffer.bytes = tensor.extent() * static_cast<int64_t>(size_of(value.dtype));
  plan.buffers.push_back(std::move(buffer));
  return tensor;
}

}  // namespace dwell
