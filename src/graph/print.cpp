#include "graph/print.h"

#include <algorithm>
#include <unordered_map>

#include "base/printable.h"
#include "graph/tensors.h"

namespace dwell {
namespace {

/// A name from the model in quotes, on one line.
std::string in_quotes(std::string_view name) { return text("'", printable(name), "'"); }

std::string type_of(const Value& value) {
  std::string result =
      text(name_of(value.dtype), value.has_shape ? to_string(value.shape) : "[...]");
  if (!value.quantization) return result;
  const auto& [scales, zero_points, axis] = *value.quantization;
  if (scales.size() != 1 || zero_points.size() != 1) return text(result, "{axis ", axis, "}");
  return text(result, "{", scales[0], ", ", zero_points[0], "}");
}

/// Numbers the values that are not constants, as they are first met.
class Numbering {
 public:
  size_t of(const Value* value) {
    return numbers_.try_emplace(value, numbers_.size()).first->second;
  }

  std::string use(const Value* value) {
    constexpr size_t kMostShown = 8;
    if (value == nullptr) return "none";
    if (!value->constant) return text("%", of(value));
    if (is_float(value->dtype) || value->constant->size() > kMostShown) return type_of(*value);
    return text(type_of(*value), "=", to_string(to_vector<int64_t>(*value->constant)));
  }

  std::string definition(const Value* value) {
    return text(use(value), value->name.empty() ? "" : " " + in_quotes(value->name), ": ",
                type_of(*value));
  }

 private:
  std::unordered_map<const Value*, size_t> numbers_;
};

template <class Items, class Format>
std::string listed(const Items& items, Format format) {
  std::string result;
  for (const auto& item : items) {
    if (!result.empty()) result += ", ";
    result += format(item);
  }
  return result;
}

/// A Graphviz string, in which neither escapes nor entities take effect.
std::string dot_string(std::string_view lines) {
  // Graphviz refuses a string of over 16 KiB, and one letter here may take five.
  constexpr size_t kLongest = 3000;
  std::string result = "\"";
  for (const char letter : clipped(lines, kLongest)) {
    switch (letter) {
      case '\n': result += "\\n"; break;
      case '"': result += "\\\""; break;
      case '\\': result += "\\\\"; break;
      case '&': result += "&amp;"; break;
      default: result += letter;
    }
  }
  return result + "\"";
}

}  // namespace

std::string to_text(const Graph& graph) {
  Numbering values;
  std::string result;
  for (const Value* input : graph.inputs())
    result += text("input ", values.definition(input), "\n");
  for (const Node& node : graph.nodes()) {
    if (!node.op) continue;
    result += listed(node.outputs, [&](const Value* value) { return values.definition(value); });
    result += text(" = ", node.op->name(), "(",
                   listed(node.inputs, [&](const Value* value) { return values.use(value); }), ")");
    if (const std::string attributes = node.op->describe(); !attributes.empty()) {
      result += " " + attributes;
    }
    if (!node.sources.empty()) result += "  # " + listed(node.sources, in_quotes);
    result += '\n';
  }
  for (const auto& [name, value] : graph.outputs()) {
    result += text("output ", in_quotes(name), " = ", values.use(value), "\n");
  }
  return result;
}

std::string to_graphviz(const Graph& graph) {
  // A node's box takes the number of its first output.
  Numbering values;
  std::string result = "digraph {\n  node [shape=box];\n";
  const auto box_of = [&](const Value* value) {
    return text("v", values.of(value->producer != nullptr ? value->producer->output() : value));
  };
  const auto add_box = [&](const std::string& box, const std::string& lines, const char* style) {
    result += text("  ", box, " [label=", dot_string(lines), ", style=", style, "];\n");
  };
  const auto add_edge = [&](const Value* value, const std::string& box) {
    if (value == nullptr || value->constant) return;
    result +=
        text("  ", box_of(value), " -> ", box, " [label=", dot_string(type_of(*value)), "];\n");
  };
  for (const Value* input : graph.inputs())
    add_box(box_of(input), in_quotes(input->name), "rounded");
  for (const Node& node : graph.nodes()) {
    if (!node.op) continue;
    const std::string box = box_of(node.output());
    add_box(box,
            text(node.op->name(), " ", node.op->describe(), "\n", listed(node.sources, in_quotes)),
            "solid");
    for (const Value* input : node.inputs) add_edge(input, box);
  }
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const std::string box = text("out", index);
    add_box(box, in_quotes(graph.outputs()[index].name), "rounded");
    add_edge(graph.outputs()[index].value, box);
  }
  return result + "}\n";
}

}  // namespace dwell
