// Products of two activations: MatMul, and attention, which has a softmax between two of them.
#include <algorithm>
#include <numeric>

#include "gpu/code/formula.h"
#include "gpu/kernels/cost.h"
#include "gpu/kernels/heads.h"
#include "graph/tensors.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/rounding.h"
#include "ops/rules.h"
#include "plan/pitches.h"

namespace dwell::gpu {
namespace {

// The sizes of matrices.cl.
constexpr int64_t kWarpRows = 16;
constexpr int64_t kTileColumns = 8;
constexpr int64_t kStepWords = 8;
/// In float16 this is a depth of 128, whose sum of products of bytes is exact in float32.
constexpr int64_t kMostSteps = 8;

/// Named as in matrices.cl and attention.cl.
struct ProductTiling {
  int64_t warps_down, warps_across, tiles, steps;
  /// Only for attention.
  int64_t key_tiles = 0;

  int64_t warps() const { return warps_down * warps_across; }
  int64_t rows() const { return kWarpRows * warps_down; }
  int64_t columns() const { return kTileColumns * tiles * warps_across; }
  int64_t keys() const { return kTileColumns * key_tiles * warps_across; }
};

struct ProductSizes {
  Type type;
  int64_t count, rows, columns, depth;
  /// Only for attention.
  int64_t keys = 0;
  /// Whether each sum has a total beside it.
  bool has_totals = false;

  int64_t step_depth() const { return kStepWords * lanes_of(type); }
  int64_t parts(const ProductTiling& t) const { return ceil_div(depth, t.steps * step_depth()); }
};

/// Counts a tile that passes through registers into local memory, `times` times.
void add_staging(Work& work, int64_t rows, int64_t steps, double times) {
  constexpr int64_t kPieceRegisters = 6;
  constexpr double kPieceInstructions = 40;
  constexpr double kPieceTransfers = 16;
  constexpr int64_t kStepBytes = 4 * kStepWords;
  const int64_t rounds = ceil_div(2 * rows * steps, kWarpThreads * work.warps);
  work.registers += kPieceRegisters * rounds;
  work.local_bytes += rows * kStepBytes * (steps | 1);
  work.instructions += times * kPieceInstructions * work.warps * rounds;
  work.transfers += times * kPieceTransfers * work.warps * rounds;
  work.cache_bytes += times * kStepBytes * rows * steps;
}

/// Counts `steps` of `multiply_tiles` by each warp. The cost model's own steps have twice the rows.
void add_steps(Work& work, double steps, int64_t tiles, Type type, const Facts& facts) {
  const double all = steps * work.warps;
  work.add_products(all * tiles / 2, all / 2, all * tiles, type, facts);
}

Work product_work(const ProductSizes& p, const ProductTiling& t, const Facts& facts) {
  constexpr int64_t kBaseRegisters = 48;
  constexpr double kTileInstructions = 40;
  const int64_t parts = p.parts(t);
  const int64_t chunks = p.keys > 0 ? ceil_div(p.keys, t.keys()) : 1;
  Work work{.groups = p.count * ceil_div(p.rows, t.rows()) * ceil_div(p.columns, t.columns()),
            .warps = t.warps(),
            .registers = kBaseRegisters + 4 * (t.tiles * (p.has_totals ? 2 : 1) + 2 * t.key_tiles),
            .instructions = kTileInstructions * t.warps() * (1 + t.tiles),
            .waits = 1.0 * chunks * parts,
            .barriers = 2.0 * chunks * parts};
  add_staging(work, t.rows(), t.steps, parts > 1 ? chunks * parts : 1);
  add_staging(work, p.keys > 0 ? t.keys() : t.columns(), t.steps, chunks * parts);
  add_steps(work, chunks * parts * t.steps, p.keys > 0 ? t.key_tiles : t.tiles, p.type, facts);
  if (p.keys == 0) return work;

  constexpr double kSoftmaxInstructions = 64;
  const int64_t key_steps = t.keys() / p.step_depth();
  add_staging(work, t.columns(), key_steps, chunks);
  add_steps(work, chunks * key_steps, t.tiles, p.type, facts);
  work.local_bytes += 4 * t.rows() * (kStepWords * (key_steps | 1) + 4 * t.warps_across);
  work.instructions += kSoftmaxInstructions * chunks * t.warps() * (1 + t.key_tiles);
  work.barriers += chunks;
  return work;
}

Cheapest<ProductTiling> choose_product_tiling(const ProductSizes& p, const Facts& facts) {
  Cheapest<ProductTiling> best;
  const auto offer = [&](const ProductTiling& t) {
    best.offer(t, product_work(p, t, facts), facts);
  };
  const int64_t most_steps = std::min(kMostSteps, ceil_div(p.depth, p.step_depth()));
  for (const int64_t warps : {1, 2, 4, 8}) {
    for (int64_t across = 1; across <= warps; across *= 2) {
      for (const int64_t tiles : {1, 2, 3, 4, 6, 8}) {
        for (int64_t steps = 1; steps <= most_steps; ++steps) {
          if (p.keys == 0) offer({warps / across, across, tiles, steps});
          for (const int64_t key_tiles : {2, 4, 6, 8}) {
            if (p.keys > 0) offer({warps / across, across, tiles, steps, key_tiles});
          }
        }
      }
    }
  }
  require<DeviceError>(std::isfinite(best.cycles),
                       "the device's work-groups are too small for a product of matrices");
  return best;
}

/// The tensor with an axis of one element put in at this distance from its end.
Descriptor with_axis(Descriptor tensor, int from_end) {
  for (Extents* list : {&tensor.shape, &tensor.pitches}) {
    Shape longer = *list;
    longer.insert(longer.end() - from_end, 1);
    *list = longer;
  }
  return tensor;
}

Descriptor turned(Descriptor stack) {
  std::swap(stack.shape.end()[-2], stack.shape.end()[-1]);
  std::swap(stack.pitches.end()[-2], stack.pitches.end()[-1]);
  return stack;
}

/// The source of a kernel on matrices.cl, whose result is the stack of matrices `output`.
class ProductKernel {
 public:
  ProductKernel(FusedCalls fused_calls, Descriptor output, const CodegenContext& context)
      : source(context), call_(*fused_calls.back().call), output_(std::move(output)) {
    add_matrix("output", output_);
  }

  /// Adds the function name_matrix, which gives one matrix of the stack. Its last axis is the
  /// depth.
  void add_matrix(const std::string& name, const Descriptor& stack, int operand = -1) {
    const auto depth = static_cast<int>(output_.shape.size()) - 1;
    const int row = depth - 1;
    Shape shape = output_.shape;
    std::copy(stack.shape.end() - 2, stack.shape.end(), shape.end() - 2);
    const Descriptor whole = expanded(stack, shape).value();
    Axes leading(row);
    std::iota(leading.begin(), leading.end(), 0);
    source.pointer(name, pointer_to(whole));
    add_locator(source, name, whole, {{leading}});
    source.size(name + "_ROWS", shape[row]);
    source.size(name + "_DEPTH", shape[depth]);
    const bool is_along =
        shape[row] == 1 || (shape[depth] > 1 && whole.pitches[depth] <= whole.pitches[row]);
    matrices_ += text("INLINE Matrix ", name, "_matrix(const Args a, uint index) {\n",
                      "  const Matrix m = {a.", name, ", ", macro_of(type_of(whole.dtype)), ", ",
                      name, "_at(a, index), ", name, "_ROWS, ", name, "_DEPTH, ");
    for (const int axis : {row, depth}) {
      matrices_ += source.pitch(text(name, "_PITCH", axis), whole.pitches[axis]) + ", ";
    }
    matrices_ += text(is_along, ", ", has_aligned_quads(whole, is_along ? depth : row), ", ",
                      operand, "};\n  return m;\n}\n");
  }

  /// The same for an input that is multiplied, after its head and less its zero point.
  void add_factor(const std::string& name, int input, const Call* head, const Descriptor& stack) {
    const Value& value = *call_.node->inputs[input];
    const bool is_quantized = value.dtype == DType::u8;
    if (head == nullptr && !is_quantized) return add_matrix(name, stack);
    if (head != nullptr) add_formula(source, name + "_head", *head);
    preparations_ +=
        text("  if (operand == ", input, ") return ", head != nullptr ? name + "_head(a, x)" : "x",
             is_quantized ? text(" - ", per_tensor(value).zero_point) : "", ";\n");
    add_matrix(name, stack, input);
  }

  /// What tensor cores take, unless that would be the first to round the factors.
  Type type_for(size_t count) const {
    bool is_rounded = false;
    for (const Descriptor& factor : std::span(call_.inputs).first(count)) {
      if (is_kept_in_float32(factor, source.context())) return Type::f32;
      is_rounded |= factor.dtype != DType::f32;
    }
    return is_rounded ? Type::f16 : Type::f32;
  }

  std::vector<Dispatch> finish(std::string_view name, ProductSizes p) {
    const CodegenContext& context = source.context();
    const int64_t count = element_count(std::span(output_.shape).first(output_.shape.size() - 2));
    p.count = typical_count(count, context);
    p.rows = output_.shape.end()[-2];
    p.columns = output_.shape.back();
    const bool is_long = (p.keys > 0 ? p.keys : p.depth) > kLongestPlainSum;
    p.has_totals |= is_long;
    const auto [t, work, cycles] = choose_product_tiling(p, context.facts);
    const int64_t down = ceil_div(p.rows, t.rows());
    const int64_t across = ceil_div(p.columns, t.columns());
    source.size("GROUPS_DOWN", down);
    source.size("GROUPS_ACROSS", across);
    source.define("TYPE", macro_of(p.type));
    source.define("IS_LONG", is_long);
    source.define("WARPS_ACROSS", t.warps_across);
    source.define("TILES", t.tiles);
    source.define("STEPS", t.steps);
    if (p.keys > 0) {
      source.define("KEY_TILES", t.key_tiles);
      source.define("PARTS", p.parts(t));
    }
    source.write("INLINE float prepare(const Args a, int operand, float x) {\n", preparations_,
                 "  return x;\n}\n");
    source.include("matrices");
    source.write(matrices_);
    source.include(name);
    return {finish_tiled(source, count * down * across, work)};
  }

  Source source;

 private:
  const Call& call_;
  Descriptor output_;
  std::string matrices_;
  std::string preparations_;
};

Refusal refuse_matmul(const Node& node) {
  if (node.as<MatMul>() == nullptr) return kOtherOperator;
  const Value& left = *node.input(0);
  if (!is_held_as_float(left.dtype)) return text("the type is ", name_of(left.dtype));
  if (left.dtype == DType::u8 && left.shape.back() > kMostBytesInASum / UINT8_MAX) {
    return "its sums could overflow";
  }
  return refuse_doubles_and_empties(node);
}

std::vector<Dispatch> lower_matmul(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls.back().call;
  const Node& node = *call.node;
  const Operand left = operand_of(fused_calls, 0);
  const Operand right = operand_of(fused_calls, 1);
  Descriptor rows = left.tensors[0];
  Descriptor columns = right.tensors[0];
  Descriptor output = call.outputs[0];
  // A vector is a column on the right, and a row on the left.
  if (columns.shape.size() == 1) {
    columns = with_axis(columns, 0);
    output = with_axis(output, 0);
  }
  if (rows.shape.size() == 1) {
    rows = with_axis(rows, 1);
    output = with_axis(output, 1);
  }
  ProductKernel kernel(fused_calls, output, context);
  kernel.add_factor("left", 0, left.head, rows);
  kernel.add_factor("right", 1, right.head, turned(columns));
  const MatMul& op = *node.as<MatMul>();
  const bool is_quantized = node.input(0)->dtype == DType::u8;
  if (is_quantized) kernel.source.define("UNIT", literal(op.unit(*node.input(0), *node.input(1))));
  if (op.output_quantization) {
    kernel.source.define("OUT_ZERO", op.output_quantization->zero_points[0]);
  }
  return kernel.finish(
      "matmul",
      {.type = kernel.type_for(2), .depth = rows.shape.back(), .has_totals = is_quantized});
}

Refusal refuse_attention(const Node& node) {
  return node.as<Attention>() != nullptr ? refuse_doubles_and_empties(node) : kOtherOperator;
}

std::vector<Dispatch> lower_attention(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls.back().call;
  ProductKernel kernel(fused_calls, call.outputs[0], context);
  for (const auto& [input, name] : {std::pair(Attention::kQueries, "queries"),
                                    {Attention::kKeys, "keys"},
                                    {Attention::kValues, "values"}}) {
    const auto [head, tensors] = operand_of(fused_calls, input);
    kernel.add_factor(name, input, head,
                      input == Attention::kQueries ? tensors[0] : turned(tensors[0]));
  }
  const Extents& keys = call.inputs[Attention::kKeys].shape;
  const bool has_bias = call.node->input(Attention::kBias) != nullptr;
  kernel.source.define("HAS_BIAS", has_bias);
  if (has_bias) {
    Shape scores = call.outputs[0].shape;
    scores.back() = keys.back();
    kernel.add_matrix("bias", expanded(call.inputs[Attention::kBias], scores).value());
  }
  return kernel.finish(
      "attention",
      {.type = kernel.type_for(Attention::kBias), .depth = keys.end()[-2], .keys = keys.back()});
}

}  // namespace

const Kernel::Entry kMatMul = strided_entry("matmul", refuse_matmul, lower_matmul);
const Kernel::Entry kAttention = strided_entry("attention", refuse_attention, lower_attention);

}  // namespace dwell::gpu
