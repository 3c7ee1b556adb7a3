#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "ops/shape/concat.h"
#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/quantized/selection.h"
#include "passes/rewrite.h"

namespace dwell::passes {
namespace {

/// Some quantizers give each user of a value a Quantize of its own.
void merge_equal_quantizes(Graph& graph) {
  std::map<std::tuple<const Value*, float, int32_t>, Node*> firsts;
  for (Node* node : graph.snapshot()) {
    const Quantize* op = as_byte_quantize(*node);
    if (op == nullptr) continue;
    const auto [first, is_new] = firsts.try_emplace(
        {node->inputs[0], op->quantization.scales[0], op->quantization.zero_points[0]}, node);
    if (is_new) continue;
    absorb_sources(*first->second, *node);
    bypass(graph, *node, first->second->output());
  }
}

/// Above a selection from a shared float value there is nothing to fold, and more to convert.
bool is_worth_passing(const Node& selection) {
  const Value* x = selection.inputs[0];
  return selection.as<Concat>() != nullptr || x->users.size() == 1 || bytes_behind(x) != nullptr;
}

class Hoister {
 public:
  explicit Hoister(Graph& graph) : graph_(graph), pending_(graph.snapshot()) {}

  void run() {
    while (!pending_.empty()) {
      Node& node = *pending_.back();
      pending_.pop_back();
      Node* feeder = quantized_by(node);
      if (feeder == nullptr) continue;
      if (const Instruction* clamp = as_clamp(*feeder)) {
        pass_clamp(node, *feeder, *clamp);
      } else if (is_selection(*feeder) && is_worth_passing(*feeder)) {
        pass_selection(node, *feeder);
      }
    }
  }

 private:
  /// The only heir takes the names without a copy: they grow with each clamp that is passed.
  Value* quantize_like(Node& quantize, Value* real, Node& before) {
    const Quantization& parameters = quantize.as<Quantize>()->quantization;
    const bool is_only_heir = before.as<Concat>() == nullptr;
    auto sources = is_only_heir ? std::exchange(quantize.sources, {}) : quantize.sources;
    Value* stored = add_quantize(graph_, real, parameters, std::move(sources), before);
    if (stored->producer != nullptr) pending_.push_back(stored->producer);
    return stored;
  }

  void finish(Node& quantize, Value* stored) {
    stored->name = quantize.output()->name;
    stored->quantization = quantize.output()->quantization;
    bypass(graph_, quantize, stored);
  }

  void pass_clamp(Node& quantize, Node& clamp, const Instruction& bounds) {
    const Quantization& parameters = quantize.as<Quantize>()->quantization;
    const ByteRange range = {stored_value(bounds.alpha, parameters),
                             stored_value(bounds.beta, parameters)};
    Value* stored = quantize_like(quantize, clamp.inputs[0], clamp);
    if (range != ByteRange()) {
      stored = graph_.add(clamping_lookup(range), {stored}, {}, &clamp);
    }
    if (stored->producer != nullptr) absorb_sources(*stored->producer, clamp);
    finish(quantize, stored);
  }

  void pass_selection(Node& quantize, Node& selection) {
    const auto fill = static_cast<float>(fill_of(selection).value_or(0));
    const auto convert = [&](Value* real) { return quantize_like(quantize, real, selection); };
    const int32_t stored_fill = stored_value(fill, quantize.as<Quantize>()->quantization);
    finish(quantize, add_converted(graph_, selection, convert, stored_fill));
  }

  Graph& graph_;
  std::vector<Node*> pending_;
};

}  // namespace

void hoist_quantize(Graph& graph) {
  merge_equal_quantizes(graph);
  Hoister(graph).run();
}

}  // namespace dwell::passes
