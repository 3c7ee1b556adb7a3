#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/conv/epilogue.h"
#include "cpu/conv/kernels.h"
#include "cpu/conv/matrix.h"
#include "cpu/conv/winograd.h"
#include "cpu/conv/winograd_pack.h"
#include "cpu/conv/winograd_plain.h"
#include "cpu/conv/winograd_tiles.h"

namespace dwell::cpu {
namespace {

using winograd::kBlockTiles;
using winograd::kInputs;
using winograd::kOutputs;
using winograd::kProducts;

/// For one vector of a tile, either way.
constexpr int64_t kTransformInstructions = 150;

struct Parts {
  Target target;
  winograd::Routines transforms;
  MatrixRoutines matrix;
  ProductRoutines plain;
};

class WinogradStage final : public Stage {
 public:
  WinogradStage(const Call& call, const Parts& parts, Context& context)
      : geometry_(*call.node),
        parts_(parts),
        lanes_(facts_of(parts.target).lanes),
        epilogue_(call, context),
        plain_(*call.node, parts.plain, parts.transforms),
        channel_scales_(
            context.packed(*call.node, {kProducts},
                           [&](Slab& slab) { return winograd::channel_scales(*call.node, slab); })),
        filters_(context.packed(
            *call.node, {kProducts, lanes_},
            [&](Slab& slab) { return winograd::pack_filters(*call.node, lanes_, slab); })),
        input_pitch_(round_up(geometry_.inputs, lanes_)),
        output_pitch_(round_up(geometry_.outputs, lanes_)) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  int64_t scratch_bytes() const override {
    return std::max(energies_offset() + (kInputs * geometry_.columns.input_size * 4),
                    epilogue_.scratch_bytes());
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    const winograd::Tiles tiles(geometry_, area);
    const int64_t block = tiles.block();
    const winograd::Products from = {reinterpret_cast<float*>(scratch),
                                     product_pitch(input_pitch_)};
    const winograd::Products to = {from.data + (from.pitch * kProducts),
                                   product_pitch(output_pitch_)};
    const auto result_of = [&](int64_t tile) {
      return tiles.output(epilogue_, inputs, output, tile);
    };
    Energies energies{.ring = reinterpret_cast<float*>(scratch + energies_offset())};
    for (int64_t first = 0; first < tiles.count(); first += block) {
      std::array<int64_t, kBlockTiles> transformed = {};
      int64_t count = 0;
      for (int64_t tile = first; tile < std::min(first + block, tiles.count()); ++tile) {
        const winograd::InputTile input = tiles.input(inputs[0], tile);
        if (tiles.begins_row(tile)) measure(input, tiles.rows_of(tile), energies);
        if (winograd::is_even(input, energies.rows)) {
          parts_.transforms.transform_input(input,
                                            {from.data + (count * input_pitch_), from.pitch});
          transformed[count++] = tile;
        } else {
          plain_.compute(input, area.channels.begin, result_of(tile), scratch + plain_offset());
        }
      }
      if (count > 0) multiply(from, to, count, area.channels);
      for (int64_t index = 0; index < count; ++index) {
        parts_.transforms.transform_output({to.data + (index * output_pitch_), to.pitch},
                                           result_of(transformed[index]));
      }
    }
    epilogue_.run_rest(inputs, output, area, scratch);
  }

 private:
  /// Those of the input rows under one row of tiles.
  struct Energies {
    float* ring;
    int64_t measured_end = 0;
    std::array<const float*, kInputs> rows = {};
  };

  /// The extra cache line keeps a tile's 36 pixels out of one cache set.
  static int64_t product_pitch(int64_t pixel_pitch) { return (kBlockTiles * pixel_pitch) + 16; }

  // Scratch space holds the products, what plain tiles need, and the energies.
  int64_t plain_offset() const {
    return (product_pitch(input_pitch_) + product_pitch(output_pitch_)) * kProducts * 4;
  }
  int64_t energies_offset() const { return plain_offset() + plain_.scratch_bytes(); }

  void measure(const winograd::InputTile& tile, Interval output_rows, Energies& energies) const {
    for (int64_t line = 0, y = geometry_.rows.span(output_rows).begin; line < kInputs;
         ++line, ++y) {
      energies.rows[line] = nullptr;
      if (tile.lines[line].data == nullptr) continue;
      float* row = energies.ring + (y % kInputs * tile.width);
      energies.rows[line] = row;
      if (y < energies.measured_end) continue;
      parts_.transforms.measure_row(tile.lines[line], tile.width, tile.channels,
                                    static_cast<const float*>(channel_scales_.data()), row);
      energies.measured_end = y + 1;
    }
  }

  void multiply(winograd::Products from, winograd::Products to, int64_t tiles,
                Interval channels) const {
    const Shape& strips = filters_.shape();
    Segment segment{.pixel_pitch = input_pitch_ * 4,
                    .steps = static_cast<int32_t>(geometry_.inputs)};
    MatrixBlock block{.segments = &segment,
                      .segment_count = 1,
                      .pixels = places_.data(),
                      .pixel_count = tiles,
                      .weights = static_cast<const std::byte*>(filters_.data()) +
                                 (channels.begin / lanes_ * strips[2]),
                      .strip_pitch = strips[2],
                      .finish = {.output_pitch = output_pitch_ * 4,
                                 .channels = static_cast<int>(round_up(channels.size(), lanes_))}};
    for (int product = 0; product < kProducts; ++product, block.weights += strips[1] * strips[2]) {
      segment.data = reinterpret_cast<const std::byte*>(from.data + (product * from.pitch));
      block.finish.output = reinterpret_cast<std::byte*>(to.data + (product * to.pitch));
      parts_.matrix.multiply(block);
    }
  }

  ConvGeometry geometry_;
  Parts parts_;
  int64_t lanes_;
  Epilogue epilogue_;
  winograd::PlainTiles plain_;
  Tensor channel_scales_;
  Tensor filters_;
  /// Floats from one tile's pixel to the next tile's.
  int64_t input_pitch_;
  int64_t output_pitch_;
  std::array<int32_t, kBlockTiles> places_ = {};
};

class WinogradKernel final : public ConvKernel {
 public:
  explicit WinogradKernel(const Parts& parts)
      : ConvKernel("winograd_f32", parts.target, DType::f32), parts_(parts) {}

  double cost(const Request& request) const override {
    // The filters are four times as large, and a network's do not all stay in the cache.
    constexpr double kCyclesPerFilterByte = 0.15;
    const ConvGeometry geometry(request.node);
    const int64_t height = geometry.rows.output_size;
    const int64_t width = geometry.columns.output_size;
    const int64_t per_tile = input_instructions(geometry) + output_instructions(geometry);
    const auto instructions =
        static_cast<double>(per_tile * ceil_div(height, kOutputs) * ceil_div(width, kOutputs));
    return pixel_cost(request, instructions / static_cast<double>(height * width)) +
           (kCyclesPerFilterByte * static_cast<double>(geometry.images * kProducts *
                                                       geometry.inputs * geometry.outputs * 4));
  }

  Footprint footprint(const Call& call) const override {
    Footprint footprint = conv_footprint(call);
    footprint.channel_step = facts_of(target_).lanes;
    footprint.row_step = kOutputs;
    footprint.weight_bytes *= 4;
    const ConvGeometry geometry(*call.node);
    const auto inputs = static_cast<double>(input_instructions(geometry));
    footprint.input_share = inputs / (inputs + static_cast<double>(output_instructions(geometry)));
    return footprint;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& context) const override {
    return std::make_unique<WinogradStage>(call, parts_, context);
  }

 private:
  // For one tile.
  int64_t input_instructions(const ConvGeometry& geometry) const {
    return kTransformInstructions * ceil_div(geometry.inputs, facts_of(target_).lanes);
  }
  int64_t output_instructions(const ConvGeometry& geometry) const {
    return ceil_div(geometry.outputs, facts_of(target_).lanes) *
           ((kProducts * (geometry.inputs + 4)) + kTransformInstructions);
  }

  bool serves(const Request& request) const override { return winograd::suits(request); }

  std::optional<std::string> shape_refusal(const Request& request) const override {
    const Shape& weights = request.node.inputs[Conv::kWeights]->shape;
    if (request.node.as<Conv>()->exact)
      return "its sums may be exact, and the transforms would round them";
    if (request.node.reproducible) return kOtherBits;
    if (weights[1] * 9 > Product::kLongestSide) return "the filter is too large";
    return {};
  }

  Parts parts_;
};

}  // namespace

void add_winograd_kernels(KernelList& list, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget> {
    list.push_back(std::make_unique<WinogradKernel>(Parts{kTarget, winograd::routines<kTarget>(),
                                                          f32_matrix_routines<kTarget>(),
                                                          ProductRoutines::of<kTarget>()}));
  });
  targets.for_each_half([&]<Target kTarget> {
    list.push_back(std::make_unique<WinogradKernel>(
        Parts{kTarget, winograd::routines<Target::avx2>(), f32_matrix_routines<kTarget>(),
              ProductRoutines::of<Target::avx2>()}));
  });
}

}  // namespace dwell::cpu
