#include "gpu/kernels/block.h"

#include <algorithm>
#include <cmath>

#include "gpu/kernels/block_tiling.h"
#include "gpu/kernels/gate.h"
#include "gpu/kernels/im2col.h"
#include "gpu/kernels/sub_group_depthwise.h"
#include "gpu/kernels/weights.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"

namespace dwell::gpu {
namespace {

constexpr int64_t kLargestFilter = 11;
constexpr int64_t kMostRepeats = 8;
constexpr int64_t kLargestStride = 4;
constexpr int64_t kLargestDilation = 256;
constexpr int64_t kMostExpandSteps = 20;
constexpr int64_t kMostElementSteps = 4;

class Block {
 public:
  /// `head`, if any, quantizes the expansion's input.
  Block(FusedCalls fused_calls, const CodegenContext& context, const FusedCall* head = nullptr)
      : context_(context),
        expand_(role_of(fused_calls[0]) == Role::matrix ? fused_calls.data() : nullptr),
        filter_(fused_calls[expand_ != nullptr ? 1 : 0]),
        after_(fused_calls.subspan(expand_ != nullptr ? 2 : 1)),
        project_(!after_.empty() && role_of(after_[0]) == Role::matrix ? after_.data() : nullptr),
        im2col_(expand_ != nullptr ? Im2col(*expand_->call, context, head)
                                   : Im2col::pixels(*filter_.call, context)),
        p_(problem()),
        best_(choose_block_tiling(p_, context.facts)) {}

  double cycles() const { return best_.cycles; }

  std::vector<Dispatch> lower() const {
    require_room(std::isfinite(cycles()), filter_.node(), context_.facts);
    const BlockTiling& t = best_.tiling;
    const Extents& shape = filter_.output().shape;
    const int64_t tiles =
        count_tiles(shape[2], t.y, p_.window[0]) * count_tiles(shape[3], t.x, p_.window[1]);
    Source source(context_);
    add_constants(source);
    source.include("sums");
    im2col_.add_to(source);
    source.copy_small_tables();
    if (expand_ != nullptr) add_expansion(source);
    add_filter(source);
    if (project_ != nullptr) add_projection(source);
    add_output(source, (project_ != nullptr ? *project_ : filter_).output());
    if (p_.sums) source.pointer("sums", {});
    for (const char* name : {"tiles", "patch", "block"}) source.include(name);
    std::vector<Dispatch> dispatches = {
        finish_tiled(source, shape[0] * tiles * t.splits, best_.work)};
    if (p_.sums) {
      Descriptor sums =
          Descriptor::dense(DType::f32, {shape[0], channels(), tiles, 1}, Layout::channels_last);
      sums.buffer = Pointer::kScratch;
      dispatches[0].scratch_bytes = 4 * sums.extent();
      dispatches.push_back(lower_gate(after_, sums, context_));
    }
    return dispatches;
  }

 private:
  int64_t channels() const { return best_.tiling.chunks * best_.tiling.chunk; }

  BlockProblem problem() const {
    const Node& node = filter_.node();
    const Type type = compute_type(filter_.call->inputs[0], context_);
    BlockProblem p{.type = type,
                   .filter_type = type == Type::f16 && context_.is_sensitive ? Type::f32 : type,
                   .in = typical_shape(node.input(0)->shape, context_),
                   .out = typical_shape(node.output()->shape, context_),
                   .window = node.as<Conv>()->resolve(node),
                   .has_free_sizes = context_.plan.has_free_sizes,
                   .sums = !after_.empty() && project_ == nullptr,
                   .terms = terms_of(node),
                   .has_runs = im2col_.has_runs(),
                   .unit_instructions = im2col_.is_vector() ? 20.0 : im2col_.element_instructions(),
                   .filter_instructions = epilogue_instructions(filter_, type),
                   .table_bytes = lookup_bytes(filter_)};
    if (expand_ != nullptr) {
      p.expand_steps = im2col_.steps();
      p.table_bytes += lookup_bytes(*expand_);
      p.expand_instructions = epilogue_instructions(*expand_, type);
      p.unit_instructions += 8.0 * expand_->node().as<Conv>()->pieces.size();
      p.terms = std::max(p.terms, terms_of(expand_->node()));
    }
    if (project_ != nullptr) {
      p.out_channels = project_->output().shape[1];
      p.table_bytes += lookup_bytes(*project_);
      p.project_instructions = epilogue_instructions(*project_, type);
      p.terms = std::max(p.terms, terms_of(project_->node()));
    }
    return p;
  }

  void add_constants(Source& source) const {
    const BlockTiling& t = best_.tiling;
    const Shape& in = filter_.node().input(0)->shape;
    const Extents& out = filter_.output().shape;
    source.define("TYPE", macro_of(p_.type));
    source.define("FILTER_TYPE", macro_of(p_.filter_type));
    for (const auto& [name, value] : {std::pair("TERMS", p_.terms),
                                      {"CHANNELS", out[1]},
                                      {"PADDED_CHANNELS", channels()},
                                      {"CHUNK", t.chunk},
                                      {"CHUNKS", t.chunks},
                                      {"SPLITS", t.splits},
                                      {"WINDOW_PITCH", t.window_pitch},
                                      {"WINDOW_WORDS", t.window_words},
                                      {"FILTERED_WORDS", t.filtered_words},
                                      {"SOURCE_ROWS", t.y.source},
                                      {"SOURCE_COLUMNS", t.x.source},
                                      {"EXPANDS", expand_ != nullptr},
                                      {"PROJECTS", project_ != nullptr},
                                      {"SUMS", p_.sums}}) {
      source.define(name, value);
    }
    bool tiles_fit = !p_.has_free_sizes;
    for (size_t axis = 0; axis < 2; ++axis) {
      const BlockAxis& cut = axis == 0 ? t.y : t.x;
      const std::string length = axis == 0 ? "_H" : "_W";
      const std::string direction = axis == 0 ? "_Y" : "_X";
      source.define("PATCH" + length, cut.patch);
      source.define("TILE" + length, cut.tile);
      source.define("WINDOW" + length, cut.window);
      source.define("FILTER" + length, p_.window[axis].size);
      source.define("STRIDE" + direction, p_.window[axis].stride);
      source.define("SPACING" + direction, p_.window[axis].dilation);
      source.size("PAD" + direction, p_.window[axis].pad_begin);
      source.size("IN" + length, in[2 + axis]);
      source.size("TILES" + direction, count_tiles(out[2 + axis], cut, p_.window[axis]));
      tiles_fit &= out[2 + axis] % (cut.tile * p_.window[axis].dilation) == 0;
    }
    source.define("IS_INSIDE(y, x)", tiles_fit ? "true" : "((y) < OUT_H && (x) < OUT_W)");
  }

  void add_expansion(Source& source) const {
    const Node& node = expand_->node();
    source.define("EXPAND_STEPS", p_.expand_steps);
    source.define("EXPAND_ROUNDS", best_.tiling.expand_rounds);
    source.define("EXPAND_TILES", best_.tiling.expand_tiles);
    source.define("PADDING_WORD", text(padding_of(filter_.node()), " * 0x01010101u"));
    source.table("expand_bias", bias_table(node, channels()));
    source.table("expand_weights", panel_table(node, p_.type, im2col_.columns(), channels() / 32,
                                               p_.expand_steps, p_.terms, context_));
    Epilogue(source, "finish_expand", p_.type)
        .from_sums(*expand_, false, scale_table(node, channels()));
  }

  void add_filter(Source& source) const {
    const Node& node = filter_.node();
    source.table("filter_bias", bias_table(node, channels()));
    source.table("filter", p_.type == Type::u8
                               ? band_table(node, channels(), best_.tiling.y.patch, p_.terms)
                               : row_table(node, p_.filter_type, channels()));
    const bool are_pairs = p_.filter_type == Type::f16 && context_.facts.has_pairs();
    Epilogue(source, "finish_filter",
             project_ != nullptr ? p_.type : type_of(filter_.output().dtype))
        .from_sums(filter_, are_pairs, scale_table(node, channels()));
  }

  void add_projection(Source& source) const {
    const BlockTiling& t = best_.tiling;
    const Node& node = project_->node();
    const int64_t panels = t.panels * t.panel_warps;
    source.define("PANELS", t.panels);
    source.define("TILES", t.tiles);
    source.define("PANEL_WARPS", t.panel_warps);
    source.table("project_bias", bias_table(node, 32 * panels));
    source.table("project_weights",
                 panel_table(node, p_.type, Im2col::elements(*project_->call, context_).columns(),
                             panels, channels() / (8 * lanes_of(p_.type)), p_.terms, context_));
    Epilogue(source, "finish_project", type_of(project_->output().dtype))
        .from_sums(*project_, false, scale_table(node, 32 * panels));
  }

  const CodegenContext& context_;
  const FusedCall* expand_;
  const FusedCall& filter_;
  FusedCalls after_;
  const FusedCall* project_;
  Im2col im2col_;
  BlockProblem p_;
  Cheapest<BlockTiling> best_;
};

Refusal refuse_depthwise(const Node& node) {
  if (Refusal refusal = refuse_convolution(node)) return refusal;
  const Conv& conv = *node.as<Conv>();
  if (conv.transposed || conv.groups == 1 || conv.groups != node.input(0)->shape[1]) {
    return "it is not depthwise";
  }
  if (node.output()->shape[1] > kMostRepeats * conv.groups) return "each input feeds many outputs";
  if (!conv.zero_points.empty()) return "each channel has a zero point of its own";
  for (const WindowAxis& axis : conv.window.axes) {
    if (axis.size > kLargestFilter || axis.stride > kLargestStride ||
        axis.dilation > kLargestDilation) {
      return "its window is too large";
    }
  }
  return std::nullopt;
}

std::vector<Dispatch> lower_block(FusedCalls fused_calls, const CodegenContext& context) {
  if (role_of(fused_calls[0]) == Role::elementwise) {
    return Block(fused_calls.subspan(1), context, fused_calls.data()).lower();
  }
  if (is_plain_depthwise(fused_calls[0]) && suits_sub_groups(fused_calls, context.facts)) {
    return {lower_on_sub_groups(fused_calls[0], context)};
  }
  return Block(fused_calls, context).lower();
}

/// Whether zeros stay finite, and every operand is the same for all pixels.
bool is_finite_and_per_channel(const Program& program, const Call& call, int running) {
  return std::ranges::all_of(program, [&](const Instruction& step) {
    for (const Function wild : {Function::exp, Function::expm1, Function::log, Function::sqrt,
                                Function::div, Function::pow}) {
      if (step.function == wild) return false;
    }
    if (!is_binary(step.function) || call.inputs[step.operand].buffer == running) return true;
    const Shape pitches = as_image(call.inputs[step.operand], call.outputs[0].shape).pitches;
    const Extents& shape = call.outputs[0].shape;
    return !step.zero_extended && std::ranges::all_of(std::array{0, 2, 3}, [&](int axis) {
      return pitches[axis] == 0 || shape[axis] == 1;
    });
  });
}

}  // namespace

bool can_stay_local(const FusedCall& fused, const CodegenContext& context) {
  if (compute_type(fused.call->inputs[0], context) != compute_type(fused.output(), context) ||
      !is_finite_and_per_channel(fused.node().as<Conv>()->epilogue, *fused.call, -1)) {
    return false;
  }
  int running = fused.call->outputs[0].buffer;
  for (const Call* follower : fused.followers) {
    const auto* elementwise = follower->node->as<Elementwise>();
    if (follower->inputs[0].buffer != running ||
        (elementwise != nullptr &&
         !is_finite_and_per_channel(elementwise->program, *follower, running))) {
      return false;
    }
    running = follower->outputs[0].buffer;
  }
  return true;
}

bool can_expand(const FusedCall& fused, const CodegenContext& context) {
  if (role_of(fused) != Role::matrix || fused.node().as<Conv>()->groups != 1) return false;
  const Im2col im2col(*fused.call, context);
  return im2col.steps() <= (im2col.is_vector() ? kMostExpandSteps : kMostElementSteps) &&
         can_stay_local(fused, context);
}

bool is_plain_depthwise(const FusedCall& fused) {
  return role_of(fused) == Role::depthwise &&
         fused.node().as<Conv>()->groups == fused.output().shape[1];
}

bool is_pointwise(const FusedCall& fused) {
  if (role_of(fused) != Role::matrix) return false;
  const Conv& conv = *fused.node().as<Conv>();
  return conv.groups == 1 && !conv.transposed && conv.pieces.empty() &&
         conv.resolve(fused.node()) == WindowAxes();
}

double block_cycles(FusedCalls fused_calls, const CodegenContext& context) {
  return Block(fused_calls, context).cycles();
}

const Kernel::Entry kDepthwise = {"depthwise", Role::depthwise, refuse_depthwise, lower_block};

}  // namespace dwell::gpu
