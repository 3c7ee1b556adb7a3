// The kernels that work along rows, where a row is any set of axes of a tensor with any pitches.
#include <algorithm>
#include <bit>
#include <numeric>

#include "gpu/code/formula.h"
#include "gpu/kernels/cost.h"
#include "gpu/kernels/heads.h"
#include "graph/tensors.h"
#include "ops/math/accumulate.h"
#include "ops/math/reduce.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell::gpu {
namespace {

/// The source of a kernel on team.cl, which reads its input with `read_run`.
class RowKernel {
 public:
  /// With a `team` other than 0, that many work-items take a row's elements in turn.
  RowKernel(FusedCalls fused_calls, const Shape& axes, const CodegenContext& context,
            int64_t team = 0)
      : source(context), node_(fused_calls.back().node()), team_(team) {
    const Operand operand = operand_of(fused_calls, 0);
    const Descriptor& input = operand.tensors[0];
    walk = walk_along(input, axes);
    const Axes order = in_memory_order(input);
    const Axes& along = walk.counters[kRunCounter];
    rows_are_innermost_ = along.empty() || along.back() != order.back();
    if (team <= 1 && !rows_are_innermost_ && input.shape[along.back()] % 4 == 0)
      walk.quad_axis = along.back();
    rows_ = walk.count(kRowCounter, input.shape);
    runs_ = walk.count(kRunCounter, input.shape);
    add_reader(source, "read_run", operand.tensors, walk, operand.head);
  }

  /// Defines the scales and zero points. OUT_SCALE is there only if the result is rounded to them.
  void add_quantization(bool requantizes) {
    const ScaleAndZero in = requantizes ? per_tensor(*node_.input(0)) : ScaleAndZero();
    source.define("IN_SCALE", literal(in.scale));
    source.define("IN_ZERO", in.zero_point);
    if (!requantizes) return;
    const ScaleAndZero out = per_tensor(*node_.output());
    source.define("OUT_SCALE", literal(out.scale));
    source.define("OUT_ZERO", out.zero_point);
  }

  std::vector<Dispatch> finish(std::string_view name) {
    const CodegenContext& context = source.context();
    const int64_t team = team_ > 0 ? team_ : team_size();
    // Small groups are slow to start if there are many more than the device holds.
    const int64_t spread =
        typical_count(rows_, context) * team / (kGroupsPerUnit * context.facts.units);
    const int threads = context.facts.threads_up_to(
        std::clamp<int64_t>(std::max(team * (rows_are_innermost_ ? kWarpThreads : 1), spread),
                            kUsualThreads, kMostThreads));
    source.argument("ROWS", rows_);
    source.size("RUNS", runs_);
    source.define("WIDTH", walk.width());
    source.define("TEAM", team);
    source.define("ROWS_ARE_INNERMOST", rows_are_innermost_);
    source.define("IS_LONG", runs_ * walk.width() / team > kLongestSumOfAMember);
    source.include("team");
    source.include(name);
    return {source.finish(ceil_div(rows_, threads / team), threads, sizeof(uint32_t) * threads)};
  }

  Source source;
  Walk walk;

 private:
  static constexpr int64_t kMostThreads = 512;
  static constexpr int64_t kGroupsPerUnit = 4;
  /// The team's own additions round too.
  static constexpr int64_t kLongestSumOfAMember = kLongestPlainSum / 8;

  /// Enough work-items to fill the device, as long as each has a few runs.
  int64_t team_size() const {
    constexpr int64_t kThreadsPerUnit = 2048;
    // Neighbours should fill a sector of memory between them.
    constexpr int64_t kFewestNeighbours = 8;
    // Beyond a warp, each exchange takes barriers.
    constexpr int64_t kRunsWorthABarrier = 4;
    const CodegenContext& context = source.context();
    const int64_t threads = context.facts.threads_up_to(kMostThreads);
    const int64_t most =
        std::min(std::max(std::min<int64_t>(runs_ - 1, kWarpThreads), runs_ / kRunsWorthABarrier),
                 rows_are_innermost_ ? threads / kFewestNeighbours : threads);
    const int64_t wanted =
        std::max(kThreadsPerUnit * context.facts.units / typical_count(rows_, context),
                 rows_are_innermost_ ? 1 : kFewestNeighbours);
    return std::bit_floor<uint64_t>(std::max<int64_t>(std::min(wanted, most), 1));
  }

  const Node& node_;
  int64_t team_;
  bool rows_are_innermost_ = false;
  int64_t rows_ = 0;
  int64_t runs_ = 0;
};

/// The tensor with axes of one element put in, so that its own are the ones that `axes` lists.
Descriptor spread_over(const Descriptor& tensor, Axes axes, const Extents& shape) {
  Descriptor spread = tensor;
  spread.shape = shape;
  spread.pitches = Shape(shape.size(), 0);
  std::ranges::sort(axes);
  for (size_t own = 0; own < axes.size(); ++own) spread.pitches[axes[own]] = tensor.pitches[own];
  return spread;
}

Refusal refuse_reduce(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr && node.as<ArgExtreme>() == nullptr) return kOtherOperator;
  if (reduce != nullptr && reduce->kind == Reduce::Kind::product) return "it is a product";
  const bool adds = reduce != nullptr &&
                    (reduce->kind == Reduce::Kind::sum || reduce->kind == Reduce::Kind::mean);
  if (adds && node.input(0)->dtype == DType::boolean) return "it adds booleans";
  return refuse_doubles_and_empties(node);
}

std::vector<Dispatch> lower_reduce(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls.back().call;
  const Value& x = *call.node->input(0);
  const auto* search = call.node->as<ArgExtreme>();
  const auto* reduce = call.node->as<Reduce>();
  const auto is = [&](Reduce::Kind kind) { return reduce != nullptr && reduce->kind == kind; };
  const bool adds = is(Reduce::Kind::mean) || is(Reduce::Kind::sum);
  RowKernel kernel(fused_calls, reduce != nullptr ? reduce->axes : Shape{search->axis}, context);
  Source& source = kernel.source;
  const Axes& kept = kernel.walk.counters[kRowCounter];
  std::string finished = "(x)";
  for (size_t index = 0; const Call* tail : fused_calls.back().followers) {
    const std::string name = text("tail", index++);
    add_formula(source, name, *tail);
    finished = text(name, "(a, ", finished, ")");
  }
  source.define("FINISHED(x)", finished);
  const Descriptor& output = fused_calls.back().output();
  add_tensor(source, "output",
             output.shape.size() == x.shape.size() ? output : spread_over(output, kept, x.shape),
             {{kept}});
  kernel.add_quantization(is(Reduce::Kind::mean) && x.dtype == DType::u8 && x.quantization);
  source.define("OUT_NUMBER", number_type(output.dtype));
  source.define("IS_INTEGER", adds ? !is_float(x.dtype) : !is_held_as_float(x.dtype));
  source.define("STORED", stored_type(x.dtype));
  source.define("ADDS", adds);
  source.define("IS_MEAN", is(Reduce::Kind::mean));
  source.define("IS_SEARCH", search != nullptr);
  source.define("SMALLEST", is(Reduce::Kind::min) || (search != nullptr && search->smallest));
  source.define("LAST_OF_EQUALS", search != nullptr && search->last_of_equals);
  return kernel.finish("reduce");
}

Refusal refuse_softmax(const Node& node) {
  return node.as<Softmax>() != nullptr ? refuse_doubles_and_empties(node) : kOtherOperator;
}

/// The team that adds a reproducible softmax's terms in the CPU's order, or else 0.
int64_t team_like_cpu(const Node& node, const CodegenContext& context) {
  // `kLongFiber` in cpu/kernels/fibers.h, and `kReproducibleParts` in cpu/simd/sum.h.
  constexpr int64_t kLongRow = 48;
  constexpr int kParts = 16;
  const Softmax& softmax = *node.as<Softmax>();
  if (!node.reproducible || softmax.logarithm || node.output()->dtype != DType::f32) return 0;
  const Shape& shape = node.output()->shape;
  if (shape[normalize_axis(softmax.axis, shape.size())] < kLongRow) return 1;
  return context.facts.threads_up_to(kParts) == kParts ? kParts : 0;
}

std::vector<Dispatch> lower_softmax(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls.back().call;
  const Softmax& softmax = *call.node->as<Softmax>();
  const bool is_quantized = call.outputs[0].dtype == DType::u8;
  const int64_t team = team_like_cpu(*call.node, context);
  RowKernel kernel(fused_calls, {softmax.axis}, context, team);
  kernel.source.define("FOLLOWS_CPU", team > 0);
  add_tensor(kernel.source, "output", call.outputs[0], kernel.walk);
  kernel.add_quantization(is_quantized);
  kernel.source.define("IS_LOGARITHM", softmax.logarithm);
  if (is_quantized) {
    kernel.source.table("weights", {.make = [weights = Softmax::weights(*call.node)] {
                          return Words(weights.begin(), weights.end());
                        }});
  }
  return kernel.finish("softmax");
}

Refusal refuse_layer_norm(const Node& node) {
  return node.as<LayerNorm>() != nullptr ? refuse_doubles_and_empties(node) : kOtherOperator;
}

std::vector<Dispatch> lower_layer_norm(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls.back().call;
  const LayerNorm& norm = *call.node->as<LayerNorm>();
  const Shape& shape = call.node->input(0)->shape;
  Shape axes(norm.row_of(shape).size());
  std::iota(axes.begin(), axes.end(), norm.per_pixel ? 1 : shape.size() - axes.size());
  RowKernel kernel(fused_calls, axes, context);
  Source& source = kernel.source;
  add_tensor(source, "output", call.outputs[0], kernel.walk);
  for (const auto& [input, name, macro] : {std::tuple(LayerNorm::kScale, "scale", "HAS_SCALE"),
                                           {LayerNorm::kShift, "shift", "HAS_SHIFT"}}) {
    source.define(macro, call.node->input(input) != nullptr);
    if (call.node->input(input) == nullptr) continue;
    add_tensor(source, name,
               spread_over(call.inputs[input], kernel.walk.counters[kRunCounter], shape),
               kernel.walk);
  }
  kernel.add_quantization(call.outputs[0].dtype == DType::u8);
  source.define("CENTRES", norm.centres);
  source.define("EPSILON", literal(norm.epsilon));
  return kernel.finish("layer_norm");
}

Refusal refuse_accumulate(const Node& node) {
  const auto* accumulate = node.as<Accumulate>();
  if (accumulate == nullptr) return kOtherOperator;
  if (accumulate->multiplies) return "it is a product";
  if (node.input(0)->dtype == DType::boolean) return "it adds booleans";
  return refuse_doubles_and_empties(node);
}

std::vector<Dispatch> lower_accumulate(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls[0].call;
  const Accumulate& accumulate = *call.node->as<Accumulate>();
  const Descriptor& input = call.inputs[0];
  const Walk walk = walk_along(input, {accumulate.axis});
  Source source(context);
  add_reader(source, "read_run", call.inputs, walk, nullptr);
  add_tensor(source, "output", call.outputs[0], walk);
  source.size("LENGTH", walk.count(kRunCounter, input.shape));
  source.define("IS_INTEGER", !is_float(input.dtype));
  source.define("STORED", stored_type(input.dtype));
  source.define("IS_BACKWARD", accumulate.backward);
  source.define("IS_EXCLUSIVE", accumulate.exclusive);
  source.include("accumulate");
  return {finish_items(source, walk.count(kRowCounter, input.shape))};
}

}  // namespace

const Kernel::Entry kReduce = strided_entry("reduce", refuse_reduce, lower_reduce);
const Kernel::Entry kSoftmax = strided_entry("softmax", refuse_softmax, lower_softmax);
const Kernel::Entry kLayerNorm = strided_entry("layer_norm", refuse_layer_norm, lower_layer_norm);
const Kernel::Entry kAccumulate = strided_entry("accumulate", refuse_accumulate, lower_accumulate);

}  // namespace dwell::gpu
