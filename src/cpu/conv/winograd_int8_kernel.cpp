#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "cpu/conv/filter.h"
#include "cpu/conv/kernels.h"
#include "cpu/conv/winograd_int8.h"
#include "cpu/conv/winograd_tiles.h"

namespace dwell::cpu {
namespace winograd {
namespace {

/// Three taps' polynomial at each point, times 24, but for the factor of 4 that the last lacks.
std::array<int32_t, kInputs> evaluate_whole(int32_t a, int32_t b, int32_t c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + (2 * b) + (4 * c), a - (2 * b) + (4 * c),
          6 * c};
}

/// As [product, strip, bytes].
Tensor pack_whole_filters(const Node& conv, const TargetFacts& target, Slab& slab) {
  const Filter filter(conv);
  const Shape& shape = conv.inputs[Conv::kWeights]->shape;
  const int64_t lanes = target.lanes;
  const int64_t strips = ceil_div(shape[0], lanes);
  const int64_t strip_size = round_up(shape[1], 2) * lanes;
  Tensor packed = slab.allocate({kProducts, strips, strip_size * 2});
  std::memset(packed.data(), 0, packed.byte_size());
  const bool splits_pairs = target.byte_product == ByteProduct::widening;
  std::vector<int16_t> weights;
  for (int64_t output = 0; output < shape[0]; ++output) {
    filter.read_centered(output, weights);
    const int64_t lane = output % lanes;
    for (int64_t input = 0; input < shape[1]; ++input) {
      const int16_t* taps = &weights[input * 9];
      const std::array rows = {evaluate_whole(taps[0], taps[1], taps[2]),
                               evaluate_whole(taps[3], taps[4], taps[5]),
                               evaluate_whole(taps[6], taps[7], taps[8])};
      int16_t* to = static_cast<int16_t*>(packed.data()) + (output / lanes * strip_size) +
                    (input / 2 * 2 * lanes) +
                    (splits_pairs ? (input % 2 * lanes) + lane : (lane * 2) + (input % 2));
      for (int x = 0, product = 0; x < kInputs; ++x) {
        for (const int32_t weight : evaluate_whole(rows[0][x], rows[1][x], rows[2][x])) {
          to[product++ * strips * strip_size] = static_cast<int16_t>(weight);
        }
      }
    }
  }
  return packed;
}

/// The biases and then the scales, each in whole vectors.
Tensor pack_requantization(const Node& conv, int64_t channels, Slab& slab) {
  const Filter filter(conv);
  Tensor packed = slab.allocate({2, channels * 4});
  std::memset(packed.data(), 0, packed.byte_size());
  for (int64_t channel = 0; channel < conv.output()->shape[1]; ++channel) {
    static_cast<int32_t*>(packed.data())[channel] = filter.integer_bias(channel, 0, 0);
    static_cast<float*>(packed.data())[channels + channel] = filter.scale(channel);
  }
  return packed;
}

class IntegerStage final : public Stage {
 public:
  IntegerStage(const Call& call, const TargetFacts& target, const IntegerRoutines& routines,
               Context& context)
      : geometry_(*call.node),
        routines_(routines),
        lanes_(target.lanes),
        zero_point_(input_zero_point(*call.node, 0)),
        epilogue_(call, context),
        input_pitch_(round_up(geometry_.inputs, 2 * lanes_) * 2),
        output_pitch_(round_up(geometry_.outputs, lanes_) * 4),
        filters_(context.packed(
            *call.node, {kProducts, lanes_},
            [&](Slab& slab) { return pack_whole_filters(*call.node, target, slab); })),
        requantization_(context.packed(*call.node, {output_pitch_}, [&](Slab& slab) {
          return pack_requantization(*call.node, output_pitch_ / 4, slab);
        })) {
    std::iota(places_.begin(), places_.end(), 0);
  }

  int64_t scratch_bytes() const override {
    return std::max((product_pitch(input_pitch_) + product_pitch(output_pitch_)) * kProducts,
                    epilogue_.scratch_bytes());
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    const Tiles tiles(geometry_, area);
    const IntegerProducts from = {scratch, product_pitch(input_pitch_)};
    const IntegerProducts to = {scratch + (from.pitch * kProducts), product_pitch(output_pitch_)};
    const Requantization requantization = {
        static_cast<const int32_t*>(requantization_.data()) + area.channels.begin,
        static_cast<const float*>(requantization_.data()) + (output_pitch_ / 4) +
            area.channels.begin};
    for (int64_t first = 0, block = tiles.block(); first < tiles.count(); first += block) {
      const int64_t count = std::min(block, tiles.count() - first);
      for (int64_t index = 0; index < count; ++index) {
        routines_.transform_input(tiles.input(inputs[0], first + index), zero_point_,
                                  {from.data + (index * input_pitch_), from.pitch});
      }
      multiply(from, to, count, area.channels);
      for (int64_t index = 0; index < count; ++index) {
        routines_.transform_output({to.data + (index * output_pitch_), to.pitch}, requantization,
                                   tiles.output(epilogue_, inputs, output, first + index));
      }
    }
    epilogue_.run_rest(inputs, output, area, scratch);
  }

 private:
  /// The extra cache line keeps a tile's 36 pixels out of one cache set.
  static int64_t product_pitch(int64_t pixel_pitch) { return (kBlockTiles * pixel_pitch) + 64; }

  void multiply(IntegerProducts from, IntegerProducts to, int64_t tiles, Interval channels) const {
    const Shape& strips = filters_.shape();
    Segment segment{.pixel_pitch = input_pitch_,
                    .steps = static_cast<int32_t>(ceil_div(geometry_.inputs, 2))};
    MatrixBlock block{
        .segments = &segment,
        .segment_count = 1,
        .pixels = places_.data(),
        .pixel_count = tiles,
        .weights =
            static_cast<const std::byte*>(filters_.data()) + (channels.begin / lanes_ * strips[2]),
        .strip_pitch = strips[2],
        .finish = {.output_pitch = output_pitch_, .channels = static_cast<int>(channels.size())}};
    for (int product = 0; product < kProducts; ++product, block.weights += strips[1] * strips[2]) {
      segment.data = from.data + (product * from.pitch);
      block.finish.output = to.data + (product * to.pitch);
      routines_.multiply(block);
    }
  }

  ConvGeometry geometry_;
  IntegerRoutines routines_;
  int64_t lanes_;
  int32_t zero_point_;
  Epilogue epilogue_;
  /// Bytes from one tile's pixel to the next tile's.
  int64_t input_pitch_;
  int64_t output_pitch_;
  Tensor filters_;
  Tensor requantization_;
  std::array<int32_t, kBlockTiles> places_ = {};
};

class IntegerKernel final : public ConvKernel {
 public:
  IntegerKernel(Target target, const IntegerRoutines& routines)
      : ConvKernel("winograd_int8", target, DType::u8), routines_(routines) {}

  double cost(const Request& request) const override {
    constexpr double kCyclesPerFilterByte = 0.15;
    constexpr double kTransformInstructions = 150;
    const ConvGeometry geometry(request.node);
    const TargetFacts& target = facts_of(target_);
    const auto strips = static_cast<double>(ceil_div(geometry.outputs, target.lanes));
    const auto steps = static_cast<double>(ceil_div(geometry.inputs, 2));
    const double per_tile =
        (kProducts * strips * ((steps * target.pair_cost()) + 4)) +
        (kTransformInstructions *
         (static_cast<double>(ceil_div(geometry.inputs, 2 * target.lanes)) + strips));
    const int64_t height = geometry.rows.output_size;
    const int64_t width = geometry.columns.output_size;
    const auto tiles = static_cast<double>(ceil_div(height, kOutputs) * ceil_div(width, kOutputs));
    return pixel_cost(request, per_tile * tiles / static_cast<double>(height * width)) +
           (kCyclesPerFilterByte * static_cast<double>(geometry.images * kProducts *
                                                       geometry.inputs * geometry.outputs * 2));
  }

  Footprint footprint(const Call& call) const override {
    Footprint footprint = conv_footprint(call);
    footprint.channel_step = facts_of(target_).lanes;
    footprint.row_step = kOutputs;
    footprint.weight_bytes *= 8;
    return footprint;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& context) const override {
    return std::make_unique<IntegerStage>(call, facts_of(target_), routines_, context);
  }

 private:
  bool serves(const Request& request) const override {
    return request.node.as<Conv>()->small_sums && suits(request);
  }

  IntegerRoutines routines_;
};

}  // namespace
}  // namespace winograd

void add_integer_winograd_kernels(KernelList& list, const TargetSet& targets) {
  targets.for_each_dot([&]<Target kTarget> {
    const winograd::IntegerRoutines routines = winograd::integer_routines<kTarget>();
    if (routines.multiply != nullptr)
      list.push_back(std::make_unique<winograd::IntegerKernel>(kTarget, routines));
  });
}

}  // namespace dwell::cpu
