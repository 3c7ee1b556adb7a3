#include "plan/steps.h"

#include <algorithm>
#include <utility>

#include "graph/tensors.h"
#include "ops/shape/reshape.h"
#include "plan/elements.h"
#include "plan/pitches.h"
#include "plan/views.h"

namespace dwell {
namespace {

class StepWriter {
 public:
  StepWriter(Plan& plan, const Choices& choices, const Places& places, const Selector& selector)
      : plan_(plan), choices_(choices), places_(places), selector_(selector) {}

  void write() {
    // Copies add nodes to the graph, so take the file's own first.
    const std::vector<Node*> nodes = plan_.graph.snapshot();
    for (Value* input : plan_.graph.inputs()) define(*input, places_.stored.at(input));
    for (const Node* node : nodes) {
      if (is_empty(*node)) continue;
      const auto choice = choices_.find(node);
      if (choice == choices_.end()) {
        add_view(*node);
      } else if (choice->second.kernel == nullptr) {
        assemble(*node);
      } else {
        add_call(*node, choice->second);
      }
    }
    for (size_t index = 0; const Output& output : plan_.graph.outputs()) {
      const Descriptor& destination = places_.outputs[index++];
      if (output.value->constant) deliver(*output.value, destination, {});
    }
  }

 private:
  void add_view(const Node& node) {
    Value& source = *node.inputs[0];
    std::vector<Descriptor> views;
    for (const Descriptor& form : forms_.at(&source)) {
      if (auto view = view_of(node, form)) views.push_back(*std::move(view));
    }
    if (views.empty()) {
      views.push_back(view_or_reorder(node, read(source, {Access::dense, viewable_layout(node)})));
    }
    forms_[node.output()] = std::move(views);
    deliver_outputs(*node.output());
  }

  void assemble(const Node& node) {
    const Descriptor& result = places_.stored.at(node.output());
    const auto parts = parts_of(node, result).value_or(std::vector<Descriptor>());
    for (size_t input = 0; input < parts.size(); ++input) {
      deliver(*node.inputs[input], parts[input], node.sources);
    }
    define(*node.output(), result);
  }

  void add_call(const Node& node, const Candidate& choice) {
    Call call{.kernel = choice.kernel, .node = &node, .layout = choice.layout};
    call.inputs.reserve(node.inputs.size());
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      Value* input = node.inputs[index];
      call.inputs.push_back(input != nullptr ? read(*input, choice.reads(node, index))
                                             : Descriptor());
    }
    for (const Value* output : node.outputs) {
      call.outputs.push_back(choice.writes(node).tidy(places_.stored.at(output)));
    }
    plan_.steps.emplace_back().calls.push_back(std::move(call));
    for (Value* output : node.outputs) define(*output, places_.stored.at(output));
  }

  void define(Value& value, const Descriptor& place) {
    forms_[&value] = {place};
    deliver_outputs(value);
  }

  /// Runs as soon as the value exists, so that it need not stay in the arena, and so that later
  /// readers can share the copy.
  void deliver_outputs(Value& value) {
    for (const size_t index : plan_.graph.output_indices(&value)) {
      deliver(value, places_.outputs[index], {});
    }
  }

  /// Copies `value` to `destination`, unless it is there.
  void deliver(Value& value, const Descriptor& destination,
               const std::vector<std::string>& sources) {
    if (element_count(value.shape) == 0) return;
    const bool is_there = std::ranges::any_of(forms_[&value], [&](const Descriptor& form) {
      return form.buffer == destination.buffer && same_offsets(form, destination);
    });
    if (is_there) return;
    add_copy(value, destination, sources);
    if (forms_[&value].size() > kMostPlaces) forms_[&value].pop_back();
  }

  void add_copy(Value& value, const Descriptor& destination,
                const std::vector<std::string>& sources) {
    const Need need{Access::any, layout_of(destination)};
    Descriptor source = read(value, need);
    Value* copy = plan_.graph.add(Reshape(Reshape::Rule::identity), {&value}, sources);
    copy->quantization = value.quantization;
    const Candidate choice = selector_.copy_for(*copy->producer, need.layout);
    plan_.steps.push_back({.calls = {{.kernel = choice.kernel,
                                      .node = copy->producer,
                                      .layout = choice.layout,
                                      .inputs = {std::move(source)},
                                      .outputs = {need.tidy(destination)}}}});
    forms_[&value].push_back(destination);
  }

  /// A form of `value` that meets the need, which is made if there is none.
  Descriptor read(Value& value, const Need& need) {
    if (need.access == Access::none) return {.dtype = value.dtype, .shape = value.shape};
    const Layout layout = need.layout_for(value.shape);
    if (value.constant || element_count(value.shape) == 0) {
      return need.tidy(constant_form(value, layout));
    }
    // Even a kernel that follows any pitches is fastest in its own layout.
    const Descriptor* best = nullptr;
    for (const Descriptor& form : forms_.at(&value)) {
      if (!need.is_met_by(form)) continue;
      if (best == nullptr || (form.fits(layout) && !best->fits(layout))) best = &form;
    }
    if (best != nullptr) return need.tidy(*best);
    const Descriptor reordered = add_buffer(plan_, value, layout);
    add_copy(value, reordered, {});
    return need.tidy(reordered);
  }

  Descriptor constant_form(const Value& value, Layout layout) {
    std::vector<Descriptor>& forms = constant_forms_[&value];
    for (const Descriptor& form : forms) {
      if (form.is_dense(layout)) return form;
    }
    const Descriptor& form =
        forms.emplace_back(add_buffer(plan_, value, layout, {.home = Buffer::Home::constant}));
    const Descriptor planar = Descriptor::dense(value.dtype, value.shape, Layout::planar);
    if (value.constant && planar.is_dense(layout)) {
      plan_.buffers.back().constant = value.constant_elements();
      return form;
    }
    Tensor elements = make_zeros(value.dtype, {form.extent()});
    if (value.constant)
      copy_elements(planar, value.constant_elements().data(), form, elements.data());
    plan_.buffers.back().constant = std::move(elements);
    return form;
  }

  Plan& plan_;
  const Choices& choices_;
  const Places& places_;
  const Selector& selector_;
  /// The places where a tensor lies so far.
  std::unordered_map<const Value*, std::vector<Descriptor>> forms_;
  std::unordered_map<const Value*, std::vector<Descriptor>> constant_forms_;
};

}  // namespace

void add_steps(Plan& plan, const Choices& choices, const Places& places, const Selector& selector) {
  StepWriter(plan, choices, places, selector).write();
}

}  // namespace dwell
