// If, Loop and Scan. A sequence crosses the border of a body as its packed tensors.
#include "formats/control_flow.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "base/errors.h"
#include "formats/onnx/body.h"
#include "ops/shape/gather.h"

namespace dwell::onnx {
namespace {

using Entry = Scope::Entry;

Value* tensor_of(const Entry& entry) {
  require(entry.working != nullptr, "a tensor is ", entry.sequence ? "a sequence" : "absent");
  if (entry.narrow != nullptr)
    fail<UnsupportedError>("it cannot hand on a tensor of ", entry.narrow->name);
  return entry.working;
}

/// What the values that cross a border stand for.
class Border {
 public:
  /// The values for some entries, which must be of the same kinds each time.
  std::vector<Value*> flatten(std::span<const Entry> entries, const Builder& builder) {
    if (kinds_.empty()) {
      for (const Entry& entry : entries) kinds_.push_back({entry.sequence != nullptr});
    }
    require(kinds_.size() == entries.size(), "its bodies give ", entries.size(), " values, not ",
            kinds_.size());
    std::vector<Value*> values;
    for (size_t index = 0; const Entry& entry : entries) {
      Kind& kind = kinds_[index++];
      require(kind.is_sequence == (entry.sequence != nullptr), "a tensor stands for a sequence");
      kind.is_half |= entry.is_half;
      if (!entry.sequence) {
        values.push_back(tensor_of(entry));
        continue;
      }
      if (const std::optional<int> rank = entry.sequence->rank()) {
        require<UnsupportedError>(kind.rank.value_or(*rank) == *rank,
                                  "a sequence holds tensors of different ranks");
        kind.rank = rank;
      }
      std::ranges::copy(entry.sequence->packed(builder), std::back_inserter(values));
    }
    return values;
  }

  /// The reverse. Takes the values from the front of the list.
  std::vector<Entry> unflatten(std::span<Value* const>& values) const {
    std::vector<Entry> entries;
    for (const Kind& kind : kinds_) {
      Entry& entry = entries.emplace_back(Entry{.is_half = kind.is_half});
      if (kind.is_sequence) {
        entry.sequence = std::make_shared<const Sequence>(
            Sequence::Packed{values[0], values[1], values[2]}, kind.rank);
      } else {
        entry.working = values[0];
      }
      values = values.subspan(kind.is_sequence ? std::tuple_size_v<Sequence::Packed> : 1);
    }
    return entries;
  }

  /// Returns whether any sequence had no rank yet.
  bool assume_rank(int rank) {
    return std::ranges::count_if(kinds_, [&](Kind& kind) {
             const bool is_open = kind.is_sequence && !kind.rank;
             if (is_open) kind.rank = rank;
             return is_open;
           }) > 0;
  }

 private:
  struct Kind {
    bool is_sequence = false;
    bool is_half = false;
    std::optional<int> rank;
  };

  std::vector<Kind> kinds_;
};

/// A body may read a sequence that starts empty, before an insertion has shown its items' rank.
/// Each rank is then tried, and the insertions refuse all but the right one.
template <class Add>
std::vector<Value*> with_any_rank(Border& border, const Add& add) {
  constexpr int kHighestRank = 5;
  const Border start = border;
  try {
    return add();
  } catch (const UnsupportedError&) {
    for (int rank = 0; rank <= kHighestRank && (border = start).assume_rank(rank); ++rank) {
      try {
        return add();
      } catch (const Error&) {
        continue;
      }
    }
    throw;
  }
}

std::vector<Entry> inputs_of(const NodeProto& node, const Scope& scope) {
  std::vector<Entry> entries;
  entries.reserve(node.inputs.size());
  for (const std::string_view name : node.inputs) entries.push_back(scope.at(name));
  return entries;
}

/// Whether a body's output is one of its inputs, perhaps through Identity.
bool passes_through(const GraphProto& body, size_t input, size_t output) {
  std::string_view name = body.outputs[output].name;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    const bool is_copy = node->op_type == "Identity" && node->domain.empty() &&
                         node->inputs.size() == 1 && node->outputs.size() == 1;
    if (is_copy && node->outputs[0] == name) name = node->inputs[0];
  }
  return name == body.inputs[input].name;
}

/// Appends the entries for the joined parts, which are all of `values` that is left.
void add_joined(std::vector<Entry>& entries, std::span<Value* const> values,
                const std::vector<bool>& are_half) {
  for (size_t index = 0; Value * value : values) {
    entries.push_back({.working = value, .is_half = are_half[index++]});
  }
}

}  // namespace

BodyReader::Entries BodyReader::control_flow(const Control& control) {
  const std::string_view type = control.node.op_type;
  Entries results = type == "If" ? branch(control) : type == "Loop" ? loop(control) : scan(control);
  control.attributes.refuse_unread();
  return results;
}

BodyReader::Entries BodyReader::add_body(const Control& control, const GraphProto& proto,
                                         Subgraph& body, const Entries& arguments) {
  check_support(proto);
  const Body& outer = control.outer;
  const Builder builder = control.builder.in(body.graph());
  Scope seen(outer.scope.prefix());
  for (const std::string_view name : names_captured_by(proto)) {
    Entry entry = outer.scope.at(name);
    if (&body.graph() == &outer.graph || (!entry.sequence && entry.working == nullptr)) {
      seen.bind(name, entry);
      continue;
    }
    const auto capture = std::bind_front(&Subgraph::capture, &body);
    if (entry.sequence) {
      entry.sequence = std::make_shared<const Sequence>(entry.sequence->captured(capture));
    } else {
      entry.working = capture(entry.working);
    }
    seen.define(name, entry, builder);
  }

  Scope scope(outer.scope.prefix(), &seen);
  add_initializers(proto, body.graph(), scope);
  require(proto.inputs.size() >= arguments.size(), "its body has too few inputs");
  for (size_t index = 0; const Entry& argument : arguments) {
    scope.define(proto.inputs[index++].name, argument, builder);
  }
  add_nodes({proto.nodes, body.graph(), scope, outer.opset, outer.arguments, outer.depth + 1});
  Entries results;
  for (const ValueInfoProto& output : proto.outputs) results.push_back(scope.at(output.name));
  return results;
}

BodyReader::Entries BodyReader::branch(const Control& control) {
  const Entries inputs = inputs_of(control.node, control.outer.scope);
  require(inputs.size() == 1, "it must have one input");
  const GraphProto& if_false = control.attributes.graph("else_branch");
  const GraphProto& if_true = control.attributes.graph("then_branch");
  Border border;
  std::optional<Entries> in_place;
  const std::vector<Value*> outputs =
      add_branch(control.builder, tensor_of(inputs[0]), [&](bool holds, Subgraph& body) {
        const Entries results = add_body(control, holds ? if_true : if_false, body, {});
        if (&body.graph() != &control.outer.graph) {
          return border.flatten(results, control.builder.in(body.graph()));
        }
        in_place = results;
        return std::vector<Value*>();
      });
  std::span rest(outputs);
  return in_place ? *in_place : border.unflatten(rest);
}

/// The node takes the most turns, a condition and the starts. Its body takes the turn, the
/// condition and the carried values, and gives a condition, the carried values and parts to stack.
BodyReader::Entries BodyReader::loop(const Control& control) {
  constexpr size_t kControls = 2;
  const GraphProto& proto = control.attributes.graph("body");
  Entries inputs = inputs_of(control.node, control.outer.scope);
  inputs.resize(std::max(inputs.size(), kControls));
  const size_t carried_count = inputs.size() - kControls;
  require(proto.inputs.size() >= inputs.size() && proto.outputs.size() > carried_count,
          "its body has too few inputs or outputs");

  Border border;
  LoopStart start = {
      .most_turns = inputs[0].sequence ? tensor_of(inputs[0]) : inputs[0].working,
      .condition = inputs[1].sequence ? tensor_of(inputs[1]) : inputs[1].working,
      .carried = border.flatten(std::span(inputs).subspan(kControls), control.builder)};
  for (size_t index = 0; index < carried_count; ++index) {
    start.is_invariant.insert(
        start.is_invariant.end(),
        inputs[kControls + index].sequence ? std::tuple_size_v<Sequence::Packed> : 1,
        passes_through(proto, kControls + index, 1 + index));
  }

  std::vector<bool> are_half;
  const auto read = [&](Subgraph& body, Value* turn, std::span<Value* const> carried) {
    const Builder builder = control.builder.in(body.graph());
    Entries arguments;
    for (Value* scalar : {turn, builder.cast(builder.scalar(1), DType::boolean)}) {
      const auto& declared = proto.inputs[arguments.size()].shape;
      const bool is_list = declared && !declared->empty();
      arguments.push_back({.working = is_list ? builder.reshape(scalar, {1}) : scalar});
    }
    std::ranges::copy(border.unflatten(carried), std::back_inserter(arguments));
    const Entries results = add_body(control, proto, body, arguments);
    LoopTurn next = {
        .condition = tensor_of(results[0]),
        .carried = border.flatten(std::span(results).subspan(1, carried_count), builder)};
    are_half.clear();
    for (const Entry& part : std::span(results).subspan(1 + carried_count)) {
      next.parts.push_back({builder.unsqueeze(tensor_of(part), {0})});
      are_half.push_back(part.is_half);
    }
    return next;
  };
  const std::vector<Value*> outputs =
      with_any_rank(border, [&] { return add_loop(control.builder, start, read); });
  std::span rest(outputs);
  Entries results = border.unflatten(rest);
  add_joined(results, rest, are_half);
  return results;
}

/// The node takes the starts and then the tensors to walk along. Its body takes the carried values
/// and a slice of each, and gives the carried values and parts to stack.
BodyReader::Entries BodyReader::scan(const Control& control) {
  require<UnsupportedError>(control.outer.opset.value_or(0) > 8,
                            "the form of opset 8, with a batch axis, is not supported");
  Attributes& attributes = control.attributes;
  const GraphProto& proto = attributes.graph("body");
  const Entries inputs = inputs_of(control.node, control.outer.scope);
  const int64_t count = required(attributes.integer("num_scan_inputs"), "num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan ", count, " inputs");
  const std::span<const Entry> scanned = std::span(inputs).last(count);
  const size_t carried_count = inputs.size() - scanned.size();
  require(proto.outputs.size() >= carried_count, "its body has too few outputs");
  const size_t part_count = proto.outputs.size() - carried_count;
  const Shape axes = attributes.integers("scan_input_axes", scanned.size(), 0);
  const Shape directions = attributes.integers("scan_input_directions", scanned.size(), 0);
  const Shape part_axes = attributes.integers("scan_output_axes", part_count, 0);
  const Shape part_directions = attributes.integers("scan_output_directions", part_count, 0);

  // The longest counts, so that a shorter one is an error.
  Value* length = control.builder.size_along(tensor_of(scanned[0]), axes[0]);
  for (size_t index = 1; index < scanned.size(); ++index) {
    length = control.builder.combine(
        Function::max, length, control.builder.size_along(tensor_of(scanned[index]), axes[index]));
  }

  Border border;
  const LoopStart start = {
      .most_turns = length,
      .carried = border.flatten(std::span(inputs).first(carried_count), control.builder)};
  std::vector<bool> are_half;
  const auto read = [&](Subgraph& body, Value* turn, std::span<Value* const> carried) {
    const Builder builder = control.builder.in(body.graph());
    Value* from_end = builder.combine(Function::sub, builder.scalar_like(-1, *turn), turn);
    Entries arguments = border.unflatten(carried);
    for (size_t index = 0; const Entry& whole : scanned) {
      Value* slice = builder.move(Gather(axes[index]), {body.capture(whole.working),
                                                        directions[index] != 0 ? from_end : turn});
      arguments.push_back({.working = slice, .is_half = whole.is_half});
      ++index;
    }
    const Entries results = add_body(control, proto, body, arguments);
    LoopTurn next = {.carried = border.flatten(std::span(results).first(carried_count), builder)};
    are_half.clear();
    for (size_t index = 0; const Entry& part : std::span(results).subspan(carried_count)) {
      next.parts.push_back({builder.unsqueeze(tensor_of(part), {part_axes[index]}),
                            {part_axes[index], part_directions[index] != 0}});
      are_half.push_back(part.is_half);
      ++index;
    }
    return next;
  };
  const std::vector<Value*> outputs = add_loop(control.builder, start, read);
  std::span rest(outputs);
  Entries results = border.unflatten(rest);
  add_joined(results, rest, are_half);
  return results;
}

}  // namespace dwell::onnx
