#include "runtime/host_tail.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/errors.h"
#include "ops/copy.h"
#include "ops/interpret.h"
#include "ops/shape/reshape.h"
#include "runtime/explain.h"

namespace dwell {
namespace {

std::vector<const Node*> tail_nodes(const Graph& graph) {
  // Values whose elements follow from those of an input, and values whose shapes do.
  std::unordered_set<const Value*> varying(graph.inputs().begin(), graph.inputs().end());
  std::unordered_set<const Value*> unsized;
  std::vector<const Node*> tail;
  for (const Node& node : graph.nodes()) {
    bool varies = false;
    bool is_unsized = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!varying.contains(node.inputs[index])) continue;
      varies |= node.as<ShapeOf>() == nullptr;
      is_unsized |= unsized.contains(node.inputs[index]) || node.op->is_sized_by(index);
    }
    if (varies || is_unsized) varying.insert(node.outputs.begin(), node.outputs.end());
    if (!is_unsized) continue;
    unsized.insert(node.outputs.begin(), node.outputs.end());
    tail.push_back(&node);
  }
  return tail;
}

/// Moves `nodes` and the outputs to a new graph. Its inputs are the outputs that `graph` then has.
Graph cut_off(Graph& graph, std::span<const Node* const> nodes) {
  Graph tail;
  std::vector<Output> seam;
  std::unordered_map<const Value*, Value*> twins = {{nullptr, nullptr}};
  const auto twin_of = [&](Value* value) {
    const auto [entry, is_new] = twins.try_emplace(value);
    Value*& twin = entry->second;
    if (!is_new) return twin;
    if (value->constant) return twin = tail.add_constant(*value->constant, value->quantization);
    seam.push_back({value->name, value});
    twin = tail.add_input(value->name, value->dtype, value->shape);
    twin->has_shape = value->has_shape;
    twin->quantization = value->quantization;
    return twin;
  };
  for (const Node* node : nodes) {
    std::vector<Value*> inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), twin_of);
    const Node* twin = tail.add_node(node->op, std::move(inputs), node->sources);
    for (size_t index = 0; index < node->outputs.size(); ++index) {
      twin->outputs[index]->quantization = node->outputs[index]->quantization;
      twins[node->outputs[index]] = twin->outputs[index];
    }
  }
  std::vector<Output> outputs = graph.outputs();
  for (Output& output : outputs) output.value = twin_of(output.value);
  tail.set_outputs(std::move(outputs));
  graph.set_outputs(std::move(seam));
  graph.sweep();
  return tail;
}

class TailRunner final : public Runner {
 public:
  TailRunner(std::unique_ptr<Runner> head, const Graph& tail)
      : head_(std::move(head)), tail_(tail) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs,
                          std::span<double> seconds) const override {
    require<InputError>(std::ranges::none_of(inputs, &Tensor::is_on_cuda),
                        "the model ends on the host, so its inputs must be in the host's memory");
    const size_t timed = seconds.empty() ? 0 : tail_.nodes().size();
    std::vector<Tensor> outputs = interpret(
        tail_, head_->run(inputs, seconds.first(seconds.size() - timed)), seconds.last(timed));
    for (Tensor& output : outputs) output = duplicate(output);
    return outputs;
  }

  Explanation explain() const override {
    Explanation explanation = head_->explain();
    for (const Node& node : tail_.nodes()) {
      Shape shape = node.output()->shape;
      std::ranges::replace_if(shape, is_free, -1);
      explanation.steps.push_back({.kernel = "reference_tail",
                                   .precision = precision_of(node),
                                   .layout = std::string(name_of(Layout::planar)),
                                   .nodes = node.sources,
                                   .note = "runs on the host, as shapes depend on values here",
                                   .output_shape = std::move(shape)});
    }
    return explanation;
  }

  std::optional<Planned> planned() override { return head_->planned(); }

 private:
  std::unique_ptr<Runner> head_;
  const Graph& tail_;
};

class TailEngine final : public Engine {
 public:
  TailEngine(std::unique_ptr<Engine> head, Graph tail)
      : head_(std::move(head)), tail_(std::move(tail)) {}

  bool optimizes() const override { return head_->optimizes(); }
  int cuda_index() const override { return head_->cuda_index(); }

  std::unique_ptr<Runner> prepare(const Graph& graph, std::span<const Shape> shapes) override {
    return std::make_unique<TailRunner>(head_->prepare(graph, shapes), tail_);
  }

 private:
  std::unique_ptr<Engine> head_;
  Graph tail_;
};

}  // namespace

std::unique_ptr<Engine> with_host_tail(std::unique_ptr<Engine> engine, Graph& graph) {
  const std::vector<const Node*> nodes = tail_nodes(graph);
  if (nodes.empty()) return engine;
  return std::make_unique<TailEngine>(std::move(engine), cut_off(graph, nodes));
}

}  // namespace dwell
