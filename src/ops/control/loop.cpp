#include "ops/control/loop.h"

#include <algorithm>
#include <utility>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/folding.h"
#include "ops/interpret.h"
#include "ops/known.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// In multiply-adds, what it takes to start a node, however small its tensors.
constexpr double kNodeStartCost = 16384;

thread_local double* outermost_work = nullptr;

/// Counts a loop's turns against the limits. Nested loops multiply, so they share one count.
class TurnBudget {
 public:
  explicit TurnBudget(const Graph& body)
      : start_cost_(kNodeStartCost * static_cast<double>(body.nodes().size() + 1)),
        outer_(outermost_work) {
    if (outer_ == nullptr) outermost_work = &work_;
  }
  ~TurnBudget() {
    outermost_work = outer_;
    MemoryLimit::release(held_bytes_);
  }
  TurnBudget(const TurnBudget&) = delete;
  TurnBudget& operator=(const TurnBudget&) = delete;

  void count_turn(std::span<const Tensor> results) const {
    count_folding(start_cost_);
    *outermost_work += start_cost_;
    for (const Tensor& result : results) {
      *outermost_work += kLoopStepCost * static_cast<double>(result.size());
    }
    MemoryLimit::check_work(*outermost_work);
  }

  /// A part that is empty, or a constant, takes memory too.
  void hold(const Tensor& part) {
    const auto bytes = static_cast<int64_t>(sizeof part + part.shape().size() * sizeof(int64_t));
    MemoryLimit::claim(bytes);
    held_bytes_ += bytes;
  }

 private:
  double start_cost_;
  double* outer_;
  double work_ = 0;
  int64_t held_bytes_ = 0;
};

Tensor join(const Loop::Join& how, const Tensor& start, std::vector<Tensor> parts) {
  if (parts.empty()) return duplicate(start);
  Shape shape = parts[0].shape();
  const int axis = normalize_axis(how.axis, shape.size());
  const bool has_start =
      start.shape().size() == shape.size() ? start.shape()[axis] > 0 : start.size() > 0;
  if (has_start) parts.insert(parts.begin(), start);
  for (const Tensor& part : parts) {
    if (part.shape().size() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      fail("the turns give ", to_string(shape), " and ", to_string(part.shape()),
           ", which cannot be joined");
    }
  }
  if (how.is_reversed) std::ranges::reverse(parts);
  return concatenate(parts, axis);
}

std::optional<int64_t> known_number(const Value& value) {
  const std::optional<Shape> known = is_followed(value) ? known_integers(value) : std::nullopt;
  if (!known || known->size() != 1 || is_free(known->front())) return std::nullopt;
  return known->front();
}

/// The number of turns, if no condition can end them early.
std::optional<int64_t> fixed_turns(const Loop& loop, const Node& node) {
  const bool goes_on = known_number(*node.input(1)).value_or(0) != 0 &&
                       known_number(*loop.body().outputs()[0].value).value_or(0) != 0;
  return goes_on ? known_number(*node.input(0)) : std::nullopt;
}

std::optional<Shape> joined_shape(const Value& start, const Value& part, int64_t along,
                                  std::optional<int64_t> turns) {
  std::optional<Shape> shape = either_shape(start, part);
  if (!shape) return shape;
  const int axis = normalize_axis(along, shape->size());
  const int64_t first = start.shape[axis];
  const int64_t each = part.shape[axis];
  const bool is_known = turns && *turns >= 0 && !is_free(first) && !is_free(each) &&
                        *turns <= kLargestSize / std::max<int64_t>(spanned_elements(part.shape), 1);
  (*shape)[axis] = is_known ? first + *turns * each : new_free_size();
  return shape;
}

}  // namespace

std::string Loop::describe() const {
  return text(body().nodes().size(), " nodes, carried=", carried_count(), " joined=", joins.size());
}

void Loop::infer(const Node& node) const {
  check_inputs(node, kControls + body().inputs().size() - 1 + joins.size());
  check_type(*node.input(0), {DType::i32, DType::i64}, "the number of turns");
  const size_t carried = carried_count();
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const Value& start = *node.input(kControls + index);
    const Value& result = *body().outputs()[1 + index].value;
    require(start.dtype == result.dtype, "output ", index, " starts as ", name_of(start.dtype),
            ", but a turn gives ", name_of(result.dtype));
    set_output(node, start.dtype,
               index < carried ? either_shape(start, result)
                               : joined_shape(start, result, joins[index - carried].axis,
                                              fixed_turns(*this, node)),
               index);
  }
}

std::vector<Tensor> Loop::run(std::span<const Tensor> inputs, const RunBody& run_body) const {
  require(inputs[0].size() == 1, "the number of turns must have one element");
  const int64_t most_turns = to_vector<int64_t>(inputs[0])[0];
  const auto carried = static_cast<ptrdiff_t>(carried_count());
  const std::span<const Tensor> starts = inputs.subspan(kControls, output_count());
  const std::span<const Tensor> captured = inputs.subspan(kControls + output_count());

  std::vector<Tensor> arguments(1);
  arguments.insert(arguments.end(), starts.begin(), starts.begin() + carried);
  arguments.insert(arguments.end(), captured.begin(), captured.end());
  std::vector<std::vector<Tensor>> parts(joins.size());
  TurnBudget budget(body());
  bool goes_on = holds(inputs[1]);
  for (int64_t turn = 0; goes_on && turn < most_turns; ++turn) {
    arguments[0] = make_scalar(turn);
    std::vector<Tensor> results = run_body(arguments);
    budget.count_turn(results);
    goes_on = holds(results[0]);
    std::move(results.begin() + 1, results.begin() + 1 + carried, arguments.begin() + 1);
    for (size_t index = 0; index < parts.size(); ++index) {
      budget.hold(parts[index].emplace_back(std::move(results[1 + carried + index])));
    }
  }

  std::vector<Tensor> outputs(arguments.begin() + 1, arguments.begin() + 1 + carried);
  for (size_t index = 0; index < parts.size(); ++index) {
    outputs.push_back(join(joins[index], starts[carried + index], std::move(parts[index])));
  }
  return outputs;
}

std::vector<Tensor> Loop::evaluate(const Node& /*node*/, std::span<const Tensor> inputs) const {
  return run(inputs, [&](std::span<const Tensor> turn) { return interpret(body(), turn); });
}

}  // namespace dwell
