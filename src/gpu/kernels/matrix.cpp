// Convolutions as matrix products, and the direct kernel for the few that fit no tile.
#include "gpu/kernels/matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "gpu/kernels/cost.h"
#include "gpu/kernels/im2col.h"
#include "gpu/kernels/pipeline.h"
#include "gpu/kernels/unfold.h"
#include "gpu/kernels/weights.h"
#include "ops/nn/conv.h"
#include "ops/nn/layer_norm.h"

namespace dwell::gpu {
namespace {

struct Problem {
  Type type;
  int64_t pixels;
  int64_t groups;
  /// For each group.
  int64_t panels;
  int64_t steps;
  int64_t terms;
  double unit_instructions;
  double quad_instructions;
  double memory_bytes;
  bool has_runs;
  int64_t table_bytes;
  bool has_norm = false;
};

/// Named as in matrix.cl.
struct Tiling {
  int64_t tiles, panels, steps;
  int64_t pixel_warps, panel_warps, depth_warps;

  int64_t pixels() const { return 8 * tiles * pixel_warps; }
  int64_t chunk_steps() const { return steps * depth_warps; }
  int64_t columns(const Problem& p) const { return ceil_div(p.panels, panels * panel_warps); }
  int64_t chunks(const Problem& p) const { return ceil_div(p.steps, chunk_steps()); }
};

/// Counts pixel_norm.cl, whose local memory starts at `first_byte`.
void add_pixel_norm(Work& work, int64_t pixels, double loads, int64_t first_byte) {
  constexpr int64_t kSmallestTeam = 4;
  constexpr int64_t kMomentsBytes = 12;
  constexpr int64_t kStatisticsBytes = 8;
  constexpr int64_t kRegisters = 16;
  constexpr double kUnitInstructions = 80;
  constexpr double kUnitTransfers = 12;
  const int64_t shares = std::max(32 * work.warps, kSmallestTeam * pixels);
  work.local_bytes =
      std::max(work.local_bytes, first_byte + kStatisticsBytes * pixels + kMomentsBytes * shares);
  work.registers += kRegisters;
  work.instructions += kUnitInstructions * loads;
  work.transfers += kUnitTransfers * loads;
  work.barriers += 2;
  work.waits += 1;
}

Work work_of(const Problem& p, const Tiling& t, const Facts& facts) {
  const int64_t warps = t.pixel_warps * t.panel_warps * t.depth_warps;
  const int64_t chunks = t.chunks(p);
  const int64_t units = 2 * t.chunk_steps();
  const int64_t rounds = p.has_runs ? ceil_div(t.pixels() * units, 32 * warps)
                                    : ceil_div(t.pixels(), 32 * warps) * units;
  const int64_t quads = 2 * t.tiles * t.panels;
  const int64_t pixel_bytes =
      std::min<int64_t>(chunks, 2) * t.pixels() * 32 * (t.chunk_steps() | 1);
  const double loads = warps * chunks * rounds;
  // Element loads are cheap only while their offsets are constants.
  const double unit_instructions = p.unit_instructions * (p.has_runs || chunks == 1 ? 1 : 2);
  const double steps = warps * chunks * t.steps;
  Work work{
      .groups = ceil_div(p.pixels, t.pixels()) * p.groups * t.columns(p),
      .warps = warps,
      .registers = 28 + 4 * quads + 8 * t.steps * t.panels * p.terms +
                   (chunks > 1 ? 6 : 3) * rounds + (p.type == Type::u8 ? 4 * t.panels : 0),
      .local_bytes = std::max(pixel_bytes, t.depth_warps > 1 ? 512 * warps * quads : 0),
      .instructions = loads * unit_instructions + warps * (40 + quads * (p.quad_instructions + 10)),
      .transfers =
          loads * (p.has_runs ? 8 + 32.0 / units : 12 * lanes_of(p.type)) + 4.0 * warps * quads,
      .cache_bytes =
          32.0 * chunks * t.chunk_steps() * (t.pixels() + 32 * t.panels * t.panel_warps * p.terms),
      .waits = 1.0 + chunks,
      .barriers = chunks + (t.depth_warps > 1 ? 2.0 + t.depth_warps * quads / 4.0 : 0),
      .memory_bytes = p.memory_bytes};
  if (p.has_norm) add_pixel_norm(work, t.pixels(), loads, pixel_bytes);
  work.local_bytes += p.table_bytes;
  work.add_products(steps * t.tiles * t.panels * p.terms, steps * t.panels * p.terms,
                    steps * t.tiles, p.type, facts);
  return work;
}

Cheapest<Tiling> choose_tiling(const Problem& p, const Facts& facts) {
  Cheapest<Tiling> best;
  for (int64_t warps = fewest_warps(2, facts); warps <= 8; warps *= 2) {
    for (int64_t depth_warps = 1; depth_warps <= std::min(warps, p.steps); depth_warps *= 2) {
      for (int64_t panel_warps = 1; panel_warps * depth_warps <= warps; panel_warps *= 2) {
        for (const int64_t tiles : {1, 2, 4, 8}) {
          for (int64_t panels = 1; panels <= 3 && (panels - 1) * panel_warps < p.panels; ++panels) {
            for (int64_t steps = 1; steps <= 8 && (steps - 1) * depth_warps < p.steps; ++steps) {
              const Tiling tiling{tiles,       panels,     steps, warps / depth_warps / panel_warps,
                                  panel_warps, depth_warps};
              best.offer(tiling, work_of(p, tiling, facts), facts);
            }
          }
        }
      }
    }
  }
  return best;
}

Problem problem_of(const FusedCall& fused, const Im2col& im2col, const FusedCall* head,
                   const CodegenContext& context) {
  const Node& node = fused.node();
  const Type type = compute_type(fused.call->inputs[0], context);
  const Shape shape = typical_shape(fused.output().shape, context);
  const Conv& conv = *node.as<Conv>();
  const int64_t pixels = shape[0] * shape[2] * shape[3];
  const double lanes = lanes_of(type);
  const double head_instructions = head != nullptr ? lanes * epilogue_instructions(*head, type) : 0;
  return {.type = type,
          .pixels = pixels,
          .groups = conv.groups,
          .panels = ceil_div(shape[1] / conv.groups, 32),
          .steps = im2col.steps(),
          .terms = terms_of(node),
          .unit_instructions = im2col.is_vector()
                                   ? 12.0 + 8 * conv.pieces.size() + head_instructions
                                   : im2col.element_instructions(),
          .quad_instructions = epilogue_instructions(fused, type),
          .memory_bytes = pixels * (32.0 * im2col.steps() + 4 * shape[1] / lanes),
          .has_runs = im2col.has_runs(),
          .table_bytes = lookup_bytes(fused)};
}

void start_source(Source& source, const FusedCall& fused, const Im2col& im2col) {
  const Extents& shape = fused.output().shape;
  const Type type = compute_type(fused.call->inputs[0], source.context());
  source.define("TYPE", macro_of(type));
  source.define("IS_LONG", has_long_sums(fused.node(), type));
  source.define("GROUP_CHANNELS", shape[1] / fused.node().as<Conv>()->groups);
  source.include("sums");
  im2col.add_to(source);
}

void add_finish(Source& source, const FusedCall& fused) {
  Epilogue(source, "finish", type_of(fused.output().dtype))
      .from_sums(fused, false, scale_table(fused.node(), round_up(fused.output().shape[1], 4)));
}

/// The convolution's call, reading what its norm reads.
Call behind_norm(const FusedCall& norm, const FusedCall& fused) {
  Call call = *fused.call;
  call.inputs[0] = norm.call->inputs[0];
  return call;
}

void add_norm(Source& source, const Node& node) {
  const LayerNorm& norm = *node.as<LayerNorm>();
  source.define("CENTRES", norm.centres);
  source.define("EPSILON", literal(norm.epsilon));
  source.table("norm_factors", {.make = [&node] {
                 Words words;
                 for (const int input : {LayerNorm::kScale, LayerNorm::kShift}) {
                   const Value* given = node.input(input);
                   const float neutral = input == LayerNorm::kScale ? 1 : 0;
                   for (int64_t channel = 0; channel < node.output()->shape[1]; ++channel) {
                     words.push_back(std::bit_cast<uint32_t>(
                         given != nullptr ? given->constant->elements<float>()[channel] : neutral));
                   }
                 }
                 return words;
               }});
  source.include("pixel_norm");
}

Refusal refuse_matrix(const Node& node) {
  if (Refusal refusal = refuse_convolution(node)) return refusal;
  const int64_t groups = node.as<Conv>()->groups;
  if (groups == 1 || node.output()->shape[1] / groups % 4 == 0) return std::nullopt;
  return "a group's output channels are no multiple of 4";
}

double cycles_for(const FusedCall& fused, const Im2col& im2col, const CodegenContext& context) {
  return std::min(choose_tiling(problem_of(fused, im2col, nullptr, context), context.facts).cycles,
                  pipeline_cycles(fused, im2col, context));
}

double cycles_unfolded(const FusedCall& fused, const CodegenContext& context) {
  const auto unfolding = Unfolding::of(*fused.call, context);
  return unfolding ? unfolding->cycles() + cycles_for(fused, unfolding->im2col(), context)
                   : std::numeric_limits<double>::infinity();
}

/// `norm` and `head` are what runs as the input is loaded, if anything does.
Dispatch lower_product(const FusedCall& fused, const Im2col& im2col, const FusedCall* norm,
                       const FusedCall* head, const CodegenContext& context) {
  const bool has_norm = norm != nullptr;
  Problem p = problem_of(fused, im2col, head, context);
  p.has_norm = has_norm;
  const auto [t, work, cycles] = choose_tiling(p, context.facts);
  require_room(std::isfinite(cycles), fused.node(), context.facts);
  const Extents& shape = fused.output().shape;
  const int64_t pixels = shape[0] * shape[2] * shape[3];
  const int64_t panels = t.columns(p) * t.panels * t.panel_warps;

  Source source(context);
  start_source(source, fused, im2col);
  source.copy_small_tables();
  add_finish(source, fused);
  add_output(source, fused.output());
  source.argument("PIXELS", pixels);
  source.include("output_pixels");
  if (!has_norm && pipeline_cycles(fused, im2col, context) < cycles) {
    return finish_pipeline(source, fused, im2col);
  }
  for (const auto& [name, value] : {std::pair("TILES", t.tiles),
                                    {"PANELS", t.panels},
                                    {"STEPS", t.steps},
                                    {"PIXEL_WARPS", t.pixel_warps},
                                    {"PANEL_WARPS", t.panel_warps},
                                    {"DEPTH_WARPS", t.depth_warps},
                                    {"CHUNKS", t.chunks(p)},
                                    {"COLUMNS", t.columns(p)},
                                    {"GROUPS", p.groups},
                                    {"TERMS", p.terms}}) {
    source.define(name, value);
  }
  source.table("bias", bias_table(fused.node(), 32 * panels, p.groups));
  source.table("weights", panel_table(fused.node(), p.type, im2col.columns(), panels,
                                      t.chunks(p) * t.chunk_steps(), p.terms, context));
  source.define("TILE_PIXELS", t.pixels());
  source.define("HAS_NORM", has_norm);
  if (has_norm) add_norm(source, norm->node());
  source.include("tiles");
  source.include("matrix");
  return finish_tiled(source, ceil_div(pixels, t.pixels()) * p.groups * t.columns(p), work);
}

std::vector<Dispatch> lower_matrix(FusedCalls fused_calls, const CodegenContext& context) {
  const FusedCall& first = fused_calls[0];
  const FusedCall& fused = fused_calls.back();
  if (first.node().as<LayerNorm>() != nullptr) {
    return {
        lower_product(fused, Im2col(behind_norm(first, fused), context), &first, nullptr, context)};
  }
  const FusedCall* head = fused_calls.size() > 1 ? &first : nullptr;
  const Im2col im2col(*fused.call, context, head);
  if (const auto unfolding = Unfolding::of(*fused.call, context);
      unfolding && head == nullptr &&
      cycles_unfolded(fused, context) < cycles_for(fused, im2col, context)) {
    return {unfolding->lower(),
            lower_product(fused, unfolding->im2col(), nullptr, nullptr, context)};
  }
  return {lower_product(fused, im2col, nullptr, head, context)};
}

std::vector<Dispatch> lower_direct(FusedCalls fused_calls, const CodegenContext& context) {
  const FusedCall& fused = fused_calls[0];
  const int64_t channels = round_up(fused.output().shape[1], 4);
  Source source(context);
  start_source(source, fused, Im2col::elements(*fused.call, context));
  add_finish(source, fused);
  source.table("bias", bias_table(fused.node(), channels));
  source.table("weights", row_table(fused.node(), compute_type(fused.call->inputs[0], context),
                                    channels, /*as_sums=*/true));
  const std::vector<int32_t>& zero_points = fused.node().as<Conv>()->zero_points;
  // A kernel sees a table as bytes, and a zero point is its word's lowest.
  source.define("FILL_OF(group)", zero_points.empty() ? "FILL" : "a.zero_points[4 * (group)]");
  if (!zero_points.empty()) {
    source.table("zero_points", {.make = [&zero_points] {
                   return Words(zero_points.begin(), zero_points.end());
                 }});
  }
  source.include("direct");
  return {finish_map(source, fused.output())};
}

}  // namespace

double matrix_cycles(const FusedCall& fused, const CodegenContext& context) {
  return std::min(cycles_for(fused, Im2col(*fused.call, context), context),
                  cycles_unfolded(fused, context));
}

bool can_take_head(const FusedCall& head, const FusedCall& fused, const CodegenContext& context) {
  if (fused.call->inputs[0].shape != head.call->inputs[0].shape) return false;
  const Im2col im2col(*fused.call, context, &head);
  return im2col.is_vector() && im2col.is_plain();
}

bool gains_by_quantizing(const FusedCall& head, const FusedCall& fused,
                         const CodegenContext& context) {
  // Each window quantizes its own copy of an element.
  constexpr int64_t kMostCopies = 4;
  constexpr int64_t kMostChannels = 4;
  constexpr int64_t kMostTaps = 16;
  if (!is_plain_quantization(head) || fused.call->inputs[0].shape != head.call->inputs[0].shape) {
    return false;
  }
  const Conv& conv = *fused.node().as<Conv>();
  const auto [rows, columns] = conv.window.axes;
  const Im2col im2col(*fused.call, context, &head);
  return conv.groups == 1 && !conv.transposed && conv.pieces.empty() &&
         im2col.tap_depth() <= kMostChannels && im2col.taps() <= kMostTaps &&
         im2col.taps() <= kMostCopies * rows.stride * columns.stride;
}

bool gains_by_norm_head(const FusedCall& head, const FusedCall& fused,
                        const CodegenContext& context) {
  const auto* norm = head.node().as<LayerNorm>();
  if (norm == nullptr || !norm->per_pixel) return false;
  const auto is_fed = [](const Value* factors) { return factors != nullptr && !factors->constant; };
  const Descriptor& x = head.call->inputs[0];
  if (x.dtype != DType::f16 || head.output().dtype != DType::f16 ||
      x.shape[1] % (4 * lanes_of(Type::f16)) != 0 ||
      std::ranges::any_of(std::span(head.node().inputs).subspan(1), is_fed)) {
    return false;
  }
  const Im2col im2col(behind_norm(head, fused), context);
  if (!im2col.is_vector() || !im2col.is_plain()) return false;
  Problem joined = problem_of(fused, im2col, nullptr, context);
  joined.has_norm = true;
  // Alone, a norm waits for its input and its factors, and reads and writes each element once.
  const Work apart{.groups = context.facts.units,
                   .warps = 1,
                   .registers = 1,
                   .waits = 2,
                   .memory_bytes = 2.0 * size_of(x.dtype) * joined.pixels * x.shape[1]};
  return choose_tiling(joined, context.facts).cycles <
         cycles_of(apart, context.facts) + matrix_cycles(fused, context);
}

const Kernel::Entry kMatrix = {"matrix", Role::matrix, refuse_matrix, lower_matrix, /*rank=*/1};
const Kernel::Entry kDirect = {"direct", Role::map, refuse_convolution, lower_direct, /*rank=*/2};

}  // namespace dwell::gpu
