#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "cpu/conv/depthwise_narrow.h"
#include "cpu/conv/depthwise_stage.h"
#include "cpu/conv/kernels.h"
#include "ops/rounding.h"

namespace dwell::cpu {
namespace {

/// The filter width and stride that a routine is tuned for. The general one has neither.
struct Tuning {
  int64_t taps = 0;
  int64_t stride = 0;
  bool has_long_sums = false;
  bool is_grouped = false;

  bool is_general() const { return taps == 0; }
};

std::string family_name(Tuning tuning, DType dtype) {
  const char* precision = dtype == DType::f32 ? "_f32" : "_int8";
  if (tuning.is_general()) return text(tuning.has_long_sums ? "long_" : "", "depthwise", precision);
  return text(tuning.is_grouped ? "grouped" : "depthwise", tuning.taps, "s", tuning.stride,
              precision);
}

/// What one vector of sums costs for each tap of a group of rows, and for each column loaded.
std::pair<double, double> byte_costs(ByteProduct product) {
  switch (product) {
    // On x86, zips, dot products and requantization spread over twice the ports of multiplies.
    case ByteProduct::pairs: return {1.1, 1};
    case ByteProduct::mixed_dot: return {0.6, 1};
    case ByteProduct::widening: return {1.5, 0.5};
    default: return {1, 3};
  }
}

class DepthwiseKernel final : public ConvKernel {
 public:
  DepthwiseKernel(Target target, DType dtype, Tuning tuning, DepthwiseRoutine routine,
                  DepthwiseRoutine emulated_fma = nullptr)
      : ConvKernel(family_name(tuning, dtype), target, dtype),
        tuning_(tuning),
        routine_(routine),
        emulated_fma_(emulated_fma) {}

  double cost(const Request& request) const override {
    return pixel_cost(
        request, std::min(plain_instructions(request.node), narrow_instructions(request.node)));
  }

  Footprint footprint(const Call& call) const override {
    Footprint footprint = conv_footprint(call);
    footprint.channelwise = call.inputs[0].shape[1] == call.outputs[0].shape[1];
    footprint.channel_step = depthwise_block(*call.node, target_);
    // Each call copies the rows that it shares with the last again.
    constexpr int64_t kFewRows = 4;
    if (is_narrow(*call.node)) footprint.pixel_step = kFewRows * call.outputs[0].shape[3];
    return footprint;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& context) const override {
    const bool emulates = call.node->reproducible && emulated_fma_ != nullptr;
    return (is_narrow(*call.node) ? make_narrow_depthwise_stage : make_depthwise_stage)(
        call, target_, emulates ? emulated_fma_ : routine_, context);
  }

 private:
  bool serves(const Request& request) const override {
    const Conv& op = *request.node.as<Conv>();
    const Shape& filters = request.node.inputs[Conv::kWeights]->shape;
    const bool is_long = dtype_ == DType::f32 && filters[2] * filters[3] > kLongestPlainSum;
    const bool has_small_groups = op.groups > 1 && filters[1] > 1 &&
                                  filters[0] == filters[1] * op.groups &&
                                  facts_of(target_).lanes % filters[1] == 0 &&
                                  filters[1] * filters[2] * filters[3] <= kLongestPlainSum;
    if (!(tuning_.is_grouped ? has_small_groups : filters[1] == 1) ||
        is_long != tuning_.has_long_sums)
      return false;
    if (tuning_.is_general()) return true;
    if (op.transposed || filters[3] != tuning_.taps) return false;
    const WindowAxis columns = op.resolve(request.node)[1];
    return columns.stride == tuning_.stride && columns.dilation == 1 &&
           std::max(columns.pad_begin, columns.pad_end) <= columns.size / 2;
  }

  std::optional<std::string> shape_refusal(const Request& request) const override {
    if (tuning_.is_grouped && request.node.reproducible) return kOtherBits;
    return {};
  }

  /// For one pixel.
  double plain_instructions(const Node& conv) const {
    const ConvGeometry geometry(conv);
    const TargetFacts& target = facts_of(target_);
    const int64_t channels = geometry.groups * geometry.outputs;
    const auto vectors =
        static_cast<double>(round_up(channels, depthwise_block(conv, target_))) / target.lanes;
    const auto rows = static_cast<double>(geometry.rows.window.size);
    const double columns = geometry.taps_per_output() / rows;
    const double loaded =
        tuning_.is_general() ? columns : static_cast<double>(tuning_.stride) + (columns / 6);
    double per_vector = rows * static_cast<double>(geometry.inputs) * (columns + (loaded / 4));
    if (dtype_ == DType::u8) {
      const auto groups =
          static_cast<double>(ceil_div(geometry.rows.window.size, rows_per_group(target)));
      const auto [per_tap, per_load] = byte_costs(target.byte_product);
      per_vector = groups * ((columns * per_tap) + (loaded * per_load)) + 1;
    }
    const double repeating =
        geometry.outputs > geometry.inputs
            ? rows * static_cast<double>(channels) / (geometry.outputs == 2 ? 4 : 1)
            : 0;
    return (vectors * per_vector) + repeating;
  }

  /// The same if the rows are cut into pieces.
  double narrow_instructions(const Node& conv) const {
    constexpr double kPixelCopy = 1.2;
    const int64_t pieces = dtype_ == DType::u8 ? depthwise_pieces(conv, target_) : 1;
    if (pieces == 1) return INFINITY;
    const auto& [rows, columns] = conv.as<Conv>()->window.axes;
    return (plain_instructions(conv) / static_cast<double>(pieces)) +
           (kPixelCopy * static_cast<double>((rows.stride * columns.stride) + 1));
  }
  bool is_narrow(const Node& conv) const {
    return narrow_instructions(conv) < plain_instructions(conv);
  }

  Tuning tuning_;
  DepthwiseRoutine routine_;
  DepthwiseRoutine emulated_fma_;
};

}  // namespace

void add_depthwise_kernels(KernelList& list, const TargetSet& targets) {
  const auto add = [&](Target target, DType dtype, const DepthwiseRoutines& routines) {
    for (const auto& [taps, stride, routine] : routines.tuned) {
      list.push_back(std::make_unique<DepthwiseKernel>(target, dtype, Tuning{taps, stride}, routine,
                                                       routines.emulated_fma));
    }
    for (int64_t stride = 1; const DepthwiseRoutine routine : routines.grouped) {
      if (routine == nullptr) break;
      list.push_back(std::make_unique<DepthwiseKernel>(
          target, dtype, Tuning{.taps = 3, .stride = stride++, .is_grouped = true}, routine));
    }
    if (routines.long_sums != nullptr) {
      list.push_back(std::make_unique<DepthwiseKernel>(target, dtype, Tuning{.has_long_sums = true},
                                                       routines.long_sums));
    }
    list.push_back(std::make_unique<DepthwiseKernel>(target, dtype, Tuning{}, routines.general,
                                                     routines.emulated_fma));
  };
  targets.for_each_simd(
      [&]<Target kTarget> { add(kTarget, DType::f32, f32_depthwise_routines<kTarget>()); });
  targets.for_each_dot(
      [&]<Target kTarget> { add(kTarget, DType::u8, int8_depthwise_routines<kTarget>()); });
}

}  // namespace dwell::cpu
