#include "graph/verify.h"

#include <algorithm>
#include <cmath>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "graph/tensors.h"

namespace dwell {
namespace {

std::string label(const Value& value) {
  if (!value.name.empty()) return text("tensor '", value.name, "'");
  if (value.producer != nullptr && value.producer->op) {
    return "the output of " + value.producer->label();
  }
  return "an unnamed tensor";
}

std::string type_of(const Value& value) {
  return text(name_of(value.dtype), value.has_shape ? to_string(value.shape) : "[...]");
}

void check_value(const Value& value) {
  try {
    if (value.constant) {
      require(value.producer == nullptr, "it is a constant, yet a node computes it");
      if (value.constant->dtype() != value.dtype || value.constant->shape() != value.shape) {
        fail("it is ", type_of(value), ", but holds ", name_of(value.constant->dtype()),
             to_string(value.constant->shape()));
      }
    }
    if (value.quantization && value.has_shape)
      verify(*value.quantization, value.dtype, value.shape);
  } catch (const Error&) {
    rethrow_in(label(value));
  }
}

/// Inference may know more than was recorded, since a pass may have made an input constant.
bool agrees(const Value& recorded, const Value& inferred) {
  if (recorded.dtype != inferred.dtype) return false;
  if (!recorded.has_shape) return true;
  return inferred.has_shape &&
         std::ranges::equal(recorded.shape, inferred.shape,
                            [](int64_t old, int64_t now) { return is_free(old) || old == now; });
}

void check_inference(const Graph& graph) {
  Graph copy = graph.clone();
  copy.infer();
  auto twin = copy.nodes().begin();
  for (const Node& node : graph.nodes()) {
    for (size_t index = 0; node.op && index < node.outputs.size(); ++index) {
      const Value& recorded = *node.outputs[index];
      const Value& inferred = *twin->outputs[index];
      if (!agrees(recorded, inferred)) {
        fail(node.label(), " gives ", type_of(inferred), ", but ", type_of(recorded),
             " is recorded");
      }
    }
    ++twin;
  }
}

}  // namespace

void verify_structure(const Graph& graph) {
  // This runs after every pass, so it allocates little: a value that has been defined maps to the
  // number of its uses that are still to be met.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const Value*, int64_t> unmet(4 * graph.nodes().size(), &memory);
  std::vector<std::pair<const Value*, const int64_t*>> in_order;
  const auto define = [&](const Value* value) -> int64_t& {
    const auto [entry, is_new] = unmet.try_emplace(value, std::ssize(value->users));
    if (is_new) in_order.emplace_back(value, &entry->second);
    return entry->second;
  };
  const auto read = [&](const Value* value) -> int64_t& {
    if (value->constant) return define(value);
    const auto entry = unmet.find(value);
    if (entry == unmet.end()) fail(label(*value), " is read before it is computed");
    return entry->second;
  };
  const auto check_users = [](const Value* value, bool are_right) {
    if (!are_right) fail("the list of users of ", label(*value), " is wrong");
  };

  for (const Value* input : graph.inputs()) define(input);
  for (const Node& node : graph.nodes()) {
    if (!node.op) continue;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Value* input = node.inputs[index];
      if (input == nullptr) continue;
      --read(input);
      const size_t use = node.listed_at[index];
      check_users(input, use < input->users.size() && input->users[use] == &node &&
                             input->read_as[use] == index);
    }
    for (const Value* output : node.outputs) {
      if (output->producer != &node) fail(node.label(), " is not the producer of its output");
      define(output);
    }
  }
  std::unordered_set<const Value*> outputs;
  for (const Output& output : graph.outputs()) {
    read(output.value);
    outputs.insert(output.value);
  }
  for (const auto& [value, unmet_uses] : in_order) {
    check_users(value, *unmet_uses == 0);
    if (value->is_output != outputs.contains(value)) {
      fail(label(*value), " disagrees with the list of outputs");
    }
    check_value(*value);
  }
}

void verify(const Graph& graph) {
  verify_structure(graph);
  check_inference(graph);
}

void verify(const Quantization& quantization, DType dtype, const Shape& shape) {
  const auto& [scales, zero_points, axis] = quantization;
  require(!is_float(dtype), name_of(dtype), " cannot be quantized");
  require(!scales.empty() && scales.size() == zero_points.size(), "there are ", scales.size(),
          " scales and ", zero_points.size(), " zero points");
  const auto is_usable = [](float scale) { return scale > 0 && std::isfinite(scale); };
  if (const auto bad = std::ranges::find_if_not(scales, is_usable); bad != scales.end()) {
    fail("a scale must be positive and finite, not ", *bad);
  }
  const auto [lowest, highest] = std::ranges::minmax(zero_points);
  for (const int32_t zero_point : {lowest, highest}) {
    const bool fits = visit_type(dtype, [&]<class T>(T) {
      return static_cast<int64_t>(static_cast<T>(zero_point)) == zero_point;
    });
    require(fits, "the zero point ", zero_point, " does not fit ", name_of(dtype));
  }
  if (scales.size() == 1) return;
  const int64_t size = shape[normalize_axis(axis, shape.size())];
  require(is_free(size) || size == std::ssize(scales), "there are ", scales.size(),
          " scales for axis ", axis, " of size ", size);
}

}  // namespace dwell
