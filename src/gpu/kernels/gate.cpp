#include "gpu/kernels/gate.h"

#include <algorithm>
#include <bit>
#include <set>

#include "gpu/kernels/cost.h"
#include "gpu/kernels/weights.h"
#include "ops/math/reduce.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell::gpu {
namespace {

constexpr int64_t kMostGateWeights = 64 * 1024;
constexpr int64_t kMeanQuads = 16;

int threads_for(FusedCalls fused_calls, const Facts& facts) {
  const bool is_wide = fused_calls.size() > 1 && fused_calls[0].output().shape[1] > 256;
  return facts.threads_up_to(is_wide ? 512 : 256);
}

void add_mean(Source& source, const FusedCall& fused, const Descriptor& rows, Type result) {
  const Node& node = fused.node();
  const Shape& shape = node.input(0)->shape;
  const int64_t count = shape[2] * shape[3];
  const bool is_quantized = node.output()->dtype == DType::u8;
  const ScaleAndZero in = is_quantized ? per_tensor(*node.input(0)) : ScaleAndZero();
  const ScaleAndZero out = is_quantized ? per_tensor(*node.output()) : ScaleAndZero();
  add_image(source, "input", rows);
  source.define("CHANNELS", shape[1]);
  source.size("ROWS", rows.shape[2] * rows.shape[3]);
  source.size("ROW_WIDTH", rows.shape[3]);
  source.define("MOST_ROWS", source.context().plan.has_free_sizes ? "THREADS" : "ROWS");
  source.size("MEAN_OFFSET", count * in.zero_point);
  // A factor for bytes, and a divisor for floats.
  const auto pixels = static_cast<float>(count);
  source.size("MEAN_SCALE",
              std::bit_cast<int32_t>(is_quantized ? in.scale / (out.scale * pixels) : pixels));
  source.define("IS_LONG", source.context().plan.has_free_sizes ||
                               rows.shape[2] * rows.shape[3] > kLongestPlainSum);
  Epilogue(source, "finish_mean", result).from_values(fused, out.zero_point);
}

void add_layer(Source& source, const std::string& name, const FusedCall& fused, int64_t pitch,
               Type result) {
  const Type type = compute_type(fused.call->outputs[0], source.context());
  source.table(name + "_weights",
               row_table(fused.node(), type == Type::f32 ? type : Type::f16, pitch));
  source.table(name + "_bias", bias_table(fused.node(), pitch));
  Epilogue(source, "finish_" + name, result)
      .from_sums(fused, false, scale_table(fused.node(), pitch));
}

Refusal refuse_mean(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  if (reduce == nullptr) return kOtherOperator;
  const Value& input = *node.input(0);
  std::set<int> axes;
  for (const int64_t axis : reduce->axes) axes.insert(normalize_axis(axis, input.shape.size()));
  if (reduce->kind != Reduce::Kind::mean || !reduce->keep_dims || input.rank() != 4 ||
      axes != std::set{2, 3} || element_count(input.shape) == 0) {
    return "it is no mean of each channel of an image";
  }
  if (input.dtype == DType::u8 && input.shape[2] * input.shape[3] > kMostBytesInASum) {
    return "the image is too large";
  }
  if (input.dtype == DType::f32 || (input.dtype == DType::u8 && input.quantization)) {
    return std::nullopt;
  }
  return text("the type is ", name_of(input.dtype));
}

std::vector<Dispatch> lower_mean(FusedCalls fused_calls, const CodegenContext& context) {
  const Descriptor& rows = fused_calls[0].call->inputs[0];
  if (role_of(fused_calls[0]) == Role::mean) return {lower_gate(fused_calls, rows, context)};
  return {lower_gate(fused_calls.subspan(1), rows, context, fused_calls.data())};
}

}  // namespace

bool follows_cpu(const Call& mean, const CodegenContext& context) {
  return mean.inputs[0].dtype == DType::f32 && context.is_quantized;
}

bool is_worth_a_gate(FusedCalls fused_calls, const CodegenContext& context) {
  const Type type = compute_type(fused_calls[0].call->outputs[0], context);
  const int64_t hidden = fused_calls[1].output().shape[1];
  return std::ranges::all_of(fused_calls, [&](const FusedCall& fused) {
    const int64_t channels = fused.output().shape[1];
    return compute_type(fused.output(), context) == type &&
           channels <= 4 * threads_for(fused_calls, context.facts) &&
           (&fused == &fused_calls[1] || channels * hidden <= kMostGateWeights);
  });
}

Dispatch lower_gate(FusedCalls fused_calls, const Descriptor& rows, const CodegenContext& context,
                    const FusedCall* head) {
  const Descriptor& output = fused_calls.back().output();
  const Type type = compute_type(fused_calls[0].call->outputs[0], context);
  const Type shared = type == Type::u8 ? type : Type::f32;
  const bool has_layers = fused_calls.size() > 1;
  require_room(!has_layers || is_worth_a_gate(fused_calls, context), fused_calls[0].node(),
               context.facts);
  const int threads = threads_for(fused_calls, context.facts);
  const int64_t quads = ceil_div(output.shape[1], 4);
  const bool is_small_batch = typical_shape(output.shape, context)[0] * 4 < context.facts.units;
  const int64_t splits = !has_layers || is_small_batch ? ceil_div(quads, kMeanQuads) : 1;

  Source source(context);
  source.define("TYPE", macro_of(type));
  source.define("SPLITS", splits);
  source.define("HAS_LAYERS", has_layers);
  source.define("FOLLOWS_CPU", follows_cpu(*fused_calls[0].call, context));
  source.define("HAS_HEAD", head != nullptr);
  source.include("sums");
  if (head != nullptr) Epilogue(source, "head", Type::f32).from_input(*head);
  add_mean(source, fused_calls[0], rows, has_layers ? shared : type_of(output.dtype));
  int64_t local_words = 4 * threads;
  if (has_layers) {
    const int64_t hidden = fused_calls[1].output().shape[1];
    source.define("HIDDEN", hidden);
    source.copy_small_tables();
    add_layer(source, "squeeze", fused_calls[1], round_up(hidden, 4), shared);
    add_layer(source, "excite", fused_calls[2], 4 * round_up(quads, splits), type_of(output.dtype));
    local_words += round_up(fused_calls[0].output().shape[1], 4) + round_up(hidden, 4) +
                   (lookup_bytes(fused_calls[1]) + lookup_bytes(fused_calls[2])) / 4;
  }
  add_output(source, output);
  source.include("gate");
  return source.finish(output.shape[0] * splits, threads, 4 * local_words);
}

const Kernel::Entry kMean = {"mean", Role::mean, refuse_mean, lower_mean};

}  // namespace dwell::gpu
