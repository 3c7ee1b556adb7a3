#include "gpu/kernels/pipeline.h"

#include <algorithm>

#include "gpu/kernels/cost.h"
#include "gpu/kernels/weights.h"
#include "ops/nn/conv.h"

namespace dwell::gpu {
namespace {

constexpr int64_t kWarpgroupWarps = 4;
constexpr int64_t kBlockPixels = 64;
constexpr int64_t kRowBytes = 128;
/// The steps of tiles.cl that a chunk holds.
constexpr int64_t kChunkSteps = 4;
constexpr int64_t kAlignmentBytes = 1024;

/// Named as in pipeline.cl.
struct Tiling {
  int64_t warpgroups, blocks, width, stages;

  int64_t pixels() const { return warpgroups * blocks * kBlockPixels; }
  int64_t sums() const { return blocks * width / 2; }
};

int64_t chunks_of(const Im2col& im2col) { return ceil_div(im2col.steps(), kChunkSteps); }

/// Whether each chunk lies under one tap. The taps then take turns, and so find in the first-level
/// cache the pixels that the one before has read.
bool are_taps_innermost(const Im2col& im2col, Type type) {
  return im2col.tap_depth() % (kRowBytes / 4 * lanes_of(type)) == 0;
}

Shape columns_in_order(const Im2col& im2col, Type type) {
  Shape columns = im2col.columns();
  if (!are_taps_innermost(im2col, type)) return columns;
  const int64_t chunk = kRowBytes / 4 * lanes_of(type);
  Shape ordered;
  for (int64_t channel = 0; channel < im2col.tap_depth(); channel += chunk) {
    for (int64_t first = channel; first < std::ssize(columns); first += im2col.tap_depth()) {
      ordered.insert(ordered.end(), columns.begin() + first, columns.begin() + first + chunk);
    }
  }
  return ordered;
}

/// How many tensors as large as the result the epilogue reads.
int64_t residuals_of(const FusedCall& fused) {
  const auto count_in = [&](const Call* call) {
    return std::ranges::count(std::span(call->inputs).subspan(1), fused.output().shape,
                              &Descriptor::shape);
  };
  int64_t count = count_in(fused.call);
  for (const Call* follower : fused.followers) count += count_in(follower);
  return count;
}

Work work_of(const FusedCall& fused, const Im2col& im2col, const Tiling& t,
             const CodegenContext& context) {
  constexpr int64_t kOtherRegisters = 40;
  constexpr int64_t kBlockRegisters = 16;
  // These are fitted to the layers of ResNet-50, DeiT-Tiny and FastViT on an H200.
  constexpr double kPixelRowInstructions = 2.2;
  constexpr double kWeightRowInstructions = 0.75;
  constexpr double kChunkInstructions = 9;
  constexpr double kQuadInstructions = 26;
  constexpr double kPixelRowTransfers = 3.8;
  /// Over a warp's own instructions, for 16 by 8 sums.
  constexpr double kWarpgroupGain = 1.35;
  constexpr double kFirstWaits = 0.65;
  constexpr double kStageWaits = 1.3;
  constexpr double kResidualWaits = 2;
  constexpr double kChunkBarriers = 0.35;
  const Type type = compute_type(fused.call->inputs[0], context);
  const Shape shape = typical_shape(fused.output().shape, context);
  const int64_t pixels = shape[0] * shape[2] * shape[3];
  const int64_t warps = kWarpgroupWarps * t.warpgroups;
  const int64_t chunks = chunks_of(im2col);
  const int64_t residuals = residuals_of(fused);
  const double quads = warps * t.sums() / 4.0;
  return {.groups = ceil_div(pixels, t.pixels()) * ceil_div(shape[1], t.width),
          .warps = warps,
          .registers = kOtherRegisters + t.sums() + kBlockRegisters * t.blocks,
          .local_bytes = kAlignmentBytes +
                         std::min(t.stages, chunks) * kRowBytes * (t.pixels() + t.width) +
                         lookup_bytes(fused),
          .instructions = chunks * (kPixelRowInstructions * t.pixels() +
                                    kWeightRowInstructions * t.width + kChunkInstructions * warps) +
                          quads * (epilogue_instructions(fused, type) + kQuadInstructions),
          .transfers = chunks * (kPixelRowTransfers * t.pixels() + t.width) + quads,
          .matrix_instructions =
              chunks * kChunkSteps * t.pixels() * t.width / (16.0 * 8) / kWarpgroupGain,
          .waits = kFirstWaits + kStageWaits * chunks / (t.stages - 1) + kResidualWaits * residuals,
          .barriers = kChunkBarriers * chunks,
          .memory_bytes =
              4.0 * pixels * (im2col.tap_depth() + shape[1] * (1 + residuals)) / lanes_of(type)};
}

Cheapest<Tiling> choose_tiling(const FusedCall& fused, const Im2col& im2col,
                               const CodegenContext& context) {
  constexpr int64_t kMostSums = 128;
  Cheapest<Tiling> best;
  for (const int64_t warpgroups : {1, 2}) {
    for (const int64_t blocks : {1, 2}) {
      for (const int64_t width : {64, 128, 192, 256}) {
        for (const int64_t stages : {3, 4, 6, 8}) {
          const Tiling tiling{warpgroups, blocks, width, stages};
          if (tiling.sums() > kMostSums) continue;
          best.offer(tiling, work_of(fused, im2col, tiling, context), context.facts);
        }
      }
    }
  }
  return best;
}

/// The instruction names each of its sums, so no template can spell it.
void add_instruction(Source& source, Type type, int64_t width) {
  std::string numbers;
  std::string sums;
  for (int64_t index = 0; index < width / 2; ++index) {
    const char* const comma = index > 0 ? ", " : "";
    numbers += text(comma, "%", index);
    sums += text(comma, "SUM_REGISTER(sums[", index, "])");
  }
  const bool is_bytes = type == Type::u8;
  source.write(
      "#if PTX\nINLINE void multiply_rows(unsigned long long pixels, unsigned long long weights, "
      "Sum* sums) {\n",
      "  asm volatile(\"{.reg .pred adds; setp.eq.u32 adds, 0, 0; "
      "wgmma.mma_async.sync.aligned.m64n",
      width, is_bytes ? "k32.s32.u8.s8 {" : "k16.f32.f16.f16 {", numbers, "}, %", width / 2, ", %",
      width / 2 + 1, ", adds", is_bytes ? "" : ", 1, 1, 0, 0", ";}\" : ", sums,
      " : \"l\"(pixels), \"l\"(weights));\n}\n#endif\n");
}

}  // namespace

double pipeline_cycles(const FusedCall& fused, const Im2col& im2col,
                       const CodegenContext& context) {
  const Node& node = fused.node();
  const Type type = compute_type(fused.call->inputs[0], context);
  const bool suits = context.facts.has_warpgroups && type != Type::f32 && im2col.can_be_copied() &&
                     terms_of(node) == 1 && !has_long_sums(node, type);
  return (suits ? choose_tiling(fused, im2col, context) : Cheapest<Tiling>()).cycles;
}

Dispatch finish_pipeline(Source& source, const FusedCall& fused, const Im2col& im2col) {
  const CodegenContext& context = source.context();
  const auto [t, work, cycles] = choose_tiling(fused, im2col, context);
  const Descriptor& output = fused.output();
  const Type type = compute_type(fused.call->inputs[0], context);
  const int64_t unit = 4 * lanes_of(type);
  const int64_t columns = ceil_div(output.shape[1], t.width);
  const int64_t pixels = output.shape[0] * output.shape[2] * output.shape[3];
  for (const auto& [name, value] : {std::pair("TILE_PIXELS", t.pixels()),
                                    {"BLOCKS", t.blocks},
                                    {"WIDTH", t.width},
                                    {"STAGES", t.stages},
                                    {"CHUNKS", chunks_of(im2col)},
                                    {"COLUMNS", columns}}) {
    source.define(name, value);
  }
  source.define("WRITES_UNITS", type_of(output.dtype) == type && is_aligned(output, unit) &&
                                    output.shape[1] % unit == 0);
  source.define("TAPS_ARE_INNERMOST", are_taps_innermost(im2col, type));
  source.table("padding", {.make = [byte = padding_of(fused.node())] {
                 return Words(4, byte * 0x01010101U);
               }});
  source.table("bias", bias_table(fused.node(), columns * t.width));
  source.table("weights", chunk_table(fused.node(), type, columns_in_order(im2col, type), t.width,
                                      chunks_of(im2col), context));
  add_instruction(source, type, t.width);
  source.include("pipeline");
  return finish_tiled(source, ceil_div(pixels, t.pixels()) * columns, work);
}

}  // namespace dwell::gpu
