#include "formats/control_flow.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/errors.h"
#include "ops/control/branch.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

using Shapes = std::vector<std::optional<Shape>>;

Value* add_input(Graph& graph, const Value& like, const std::optional<Shape>& shape) {
  Value* input = graph.add_input("", like.dtype, shape.value_or(Shape()));
  input->has_shape = shape.has_value();
  input->quantization = like.quantization;
  return input;
}

/// `inputs` are the body's own, which the captured values follow.
std::shared_ptr<const Graph> close_body(Subgraph& body, std::vector<Value*> inputs,
                                        std::span<Value* const> captured,
                                        std::span<Value* const> results) {
  for (Value* outer : captured) inputs.push_back(body.capture(outer));
  std::vector<Output> outputs;
  for (Value* result : results) outputs.push_back({.value = result});
  Graph& graph = body.graph();
  graph.list_inputs(std::move(inputs));
  graph.set_outputs(std::move(outputs));
  graph.sweep();
  graph.is_body = true;
  return std::make_shared<const Graph>(std::move(graph));
}

Value* add_true(const Builder& builder) { return builder.cast(builder.scalar(1), DType::boolean); }

/// Zeros like `value`, with none along its free axes and along `emptied`.
Value* add_placeholder(const Builder& builder, const Value& value, std::optional<int64_t> emptied) {
  Shape shape = value.has_shape ? value.shape : Shape{0};
  std::ranges::replace_if(shape, is_free, 0);
  if (emptied && value.has_shape) shape[normalize_axis(*emptied, shape.size())] = 0;
  check_tensor(value.dtype, shape);
  return builder.graph().add_constant(make_zeros(value.dtype, shape), value.quantization);
}

/// Frees what `value` does not share with `shape`, and returns whether there was any.
bool widen(std::optional<Shape>& shape, const Value& value) {
  if (!shape) return false;
  if (!value.has_shape || value.shape.size() != shape->size()) {
    shape.reset();
    return true;
  }
  bool has_changed = false;
  for (size_t axis = 0; int64_t & size : *shape) {
    if (size == value.shape[axis++] || is_free(size)) continue;
    size = new_free_size();
    has_changed = true;
  }
  return has_changed;
}

/// One reading of a loop's body, on the assumption that every turn starts with `shapes`.
class LoopBody {
 public:
  LoopBody(const LoopStart& start, const Shapes& shapes, const ReadTurn& read)
      : start_(start), inputs_{graph_.add_input("", DType::i64, {})} {
    std::vector<Value*> carried;
    for (Value* first : start.carried) {
      const size_t index = carried.size();
      if (index < start.is_invariant.size() && start.is_invariant[index]) {
        carried.push_back(body_.capture(first));
        continue;
      }
      carried.push_back(inputs_.emplace_back(add_input(graph_, *first, shapes[index])));
      changing_.push_back(index);
    }
    turn_ = read(body_, inputs_[0], carried);
    require(turn_.carried.size() == carried.size(), "its body takes ", carried.size(),
            " values, but hands on ", turn_.carried.size());
  }

  /// Makes `shapes` fit the next turn too, and returns whether they already did.
  bool confirms(Shapes& shapes) const {
    return std::ranges::count_if(changing_, [&](size_t index) {
             return widen(shapes[index], *turn_.carried[index]);
           }) == 0;
  }

  std::vector<Value*> add_to(const Builder& builder) && {
    std::vector<Value*> inputs = {
        start_.most_turns != nullptr ? start_.most_turns : builder.list({INT64_MAX}),
        start_.condition != nullptr ? start_.condition : add_true(builder)};
    std::vector<Value*> results = {turn_.condition != nullptr ? turn_.condition
                                                              : add_true(Builder(graph_, ""))};
    for (const size_t index : changing_) {
      inputs.push_back(start_.carried[index]);
      results.push_back(turn_.carried[index]);
    }
    for (Value* last : turn_.last) {
      inputs.push_back(add_placeholder(builder, *last, {}));
      inputs_.push_back(add_input(graph_, *last, either_shape(*last, *last)));
      results.push_back(last);
    }
    Loop loop;
    for (const auto& [part, join] : turn_.parts) {
      inputs.push_back(add_placeholder(builder, *part, join.axis));
      results.push_back(part);
      loop.joins.push_back(join);
    }
    std::vector<Value*> all = start_.carried;
    if (results.size() == 1) return all;
    inputs.insert(inputs.end(), captured_.begin(), captured_.end());
    loop.bodies = {close_body(body_, inputs_, captured_, results)};

    for (size_t index = 0; Value * output : builder.add_all(std::move(loop), std::move(inputs))) {
      output->quantization = results[1 + index]->quantization;
      (index < changing_.size() ? all[changing_[index]] : all.emplace_back()) = output;
      ++index;
    }
    return all;
  }

 private:
  const LoopStart& start_;
  Graph graph_;
  std::vector<Value*> captured_;
  Subgraph body_{graph_, &captured_};
  std::vector<Value*> inputs_;
  /// Which of the carried values are not invariant.
  std::vector<size_t> changing_;
  LoopTurn turn_;
};

}  // namespace

void NestingBudget::count(int depth, size_t nodes) {
  constexpr size_t kMostNestedNodes = 200'000;
  require(depth <= kDeepestNesting, "functions or bodies call each other without end");
  if (depth > 0) nodes_ += nodes + 1;
  require<UnsupportedError>(nodes_ <= kMostNestedNodes, "the functions and bodies make more than ",
                            kMostNestedNodes, " nodes");
}

Value* Subgraph::capture(Value* outer) {
  if (captured_ == nullptr) return outer;
  Value*& twin = twins_[outer];
  if (twin != nullptr) return twin;
  if (outer->constant) return twin = graph_.add_constant(*outer->constant, outer->quantization);
  if (std::ranges::count(*captured_, outer) == 0) captured_->push_back(outer);
  return twin = add_input(graph_, *outer,
                          outer->has_shape ? std::optional(outer->shape) : std::nullopt);
}

std::vector<Value*> add_branch(const Builder& builder, Value* condition, const ReadBranch& read) {
  if (condition->constant) {
    Subgraph in_place(builder.graph(), nullptr);
    return read(holds(*condition->constant), in_place);
  }
  std::array<Graph, 2> graphs;
  std::vector<Value*> inputs;
  std::array bodies = {Subgraph(graphs[0], &inputs), Subgraph(graphs[1], &inputs)};
  const std::array results = {read(false, bodies[0]), read(true, bodies[1])};
  require(!results[0].empty(), "its branches have no output");
  Branch branch;
  branch.bodies = {close_body(bodies[0], {}, inputs, results[0]),
                   close_body(bodies[1], {}, inputs, results[1])};
  inputs.insert(inputs.begin(), condition);
  std::vector<Value*> outputs = builder.add_all(std::move(branch), std::move(inputs));
  for (size_t index = 0; Value * output : outputs) {
    output->quantization = results[0][index++]->quantization;
  }
  return outputs;
}

std::vector<Value*> add_loop(const Builder& builder, const LoopStart& start, const ReadTurn& read) {
  Shapes shapes;
  for (const Value* first : start.carried) shapes.push_back(either_shape(*first, *first));
  for (bool has_failed = false;;) {
    std::optional<LoopBody> body;
    try {
      body.emplace(start, shapes, read);
    } catch (const ModelError&) {
      // A branch that the first turn does not take may index a value that starts empty.
      if (std::exchange(has_failed, true)) throw;
      bool has_emptied = false;
      for (std::optional<Shape>& shape : shapes) {
        if (!shape || std::ranges::count(*shape, 0) == 0) continue;
        shape = free_shape(shape->size());
        has_emptied = true;
      }
      if (!has_emptied) throw;
      continue;
    }
    if (body->confirms(shapes)) return std::move(*body).add_to(builder);
  }
}

}  // namespace dwell
