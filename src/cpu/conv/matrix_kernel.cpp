#include <algorithm>
#include <cmath>
#include "cpu/conv/kernels.h"
#include "cpu/conv/matrix_stage.h"
#include "cpu/conv/matrix_tiles.h"
#include "ops/rounding.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

/// "pointwise" takes 1x1 filters, fully connected layers among them, and "conv" all the others.
class MatrixKernel final : public ConvKernel {
 public:
  MatrixKernel(bool pointwise, std::string_view precision, MatrixFormat format)
      : ConvKernel((pointwise ? "pointwise_" : "conv_") + std::string(precision), format.target,
                   format.arithmetic == Arithmetic::int8 ? DType::u8 : DType::f32),
        pointwise_(pointwise),
        format_(format) {}

  double cost(const Request& request) const override {
    const ConvGeometry geometry(request.node);
    const auto strips = static_cast<double>(ceil_div(geometry.outputs, format_.lanes()));
    const auto depth = static_cast<double>(format_.depth());
    const auto inputs = static_cast<double>(geometry.inputs);
    // A lone strip waits for its loads, and in a small group for the start of each short segment.
    const double lone = geometry.groups > 1 && geometry.inputs <= format_.lanes() ? 1.6 : 1.05;
    const double steps =
        std::max(strips, lone) * geometry.taps_per_output() * std::max(inputs / depth, 1.0);
    const bool staged = !pointwise_ || format_.converts();
    const double staging = staged ? inputs / static_cast<double>(format_.lanes()) : 0;
    const double products =
        format_.uses_tiles()
            ? choose_tiles(geometry, format_, likely_runs(request.node, format_)).instructions
            : steps * format_.step_cost() * computed_share(geometry, format_);
    return pixel_cost(request, static_cast<double>(geometry.groups) * (products + staging + 1)) +
           weight_wait(request.node, geometry);
  }

  Access reads(const Request& request, int input) const override {
    const bool takes_colors =
        format_.routines.stage_colors != nullptr && request.node.inputs[0]->shape[1] == kColors;
    const bool is_stem = input == 0 && request.node.inputs[0]->shape[1] <= kImageChannels &&
                         request.layout == Layout::channels_last &&
                         (!lowers_precision() || takes_colors) && may_stage_planes(request.node);
    return is_stem ? Access::strided : ConvKernel::reads(request, input);
  }

  bool lowers_precision() const override { return format_.arithmetic == Arithmetic::bf16; }

  Footprint footprint(const Call& call) const override {
    const int64_t groups = call.node->as<Conv>()->groups;
    Footprint footprint = conv_footprint(call);
    footprint.channel_step = groups > 1 ? call.outputs[0].shape[1] / groups : format_.lanes();
    footprint.weight_bytes = weight_bytes(*call.node);
    footprint.pixelwise = pointwise_;
    if (format_.uses_tiles()) {
      footprint.pixel_step = format_.lanes();
      if (groups == 1) footprint.channel_step *= 2;
    }
    return footprint;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& context) const override {
    return make_matrix_stage(call, format_, context);
  }

 private:
  int64_t weight_bytes(const Node& conv) const {
    const auto bytes = static_cast<int64_t>(conv.inputs[Conv::kWeights]->constant->byte_size());
    if (lowers_precision()) return bytes / 2;
    return format_.has_wide_weights() ? 2 * bytes : bytes;
  }

  /// A lone pixel has no arithmetic to hide its weights behind, so the smallest are the fastest.
  double weight_wait(const Node& conv, const ConvGeometry& geometry) const {
    if (geometry.images * geometry.rows.output_size * geometry.columns.output_size > 1) return 0;
    return this_machine().l3_weight_byte * static_cast<double>(weight_bytes(conv));
  }

  bool serves(const Request& request) const override {
    if (lowers_precision() && request.precision != Precision::bf16) return false;
    const Conv& op = *request.node.as<Conv>();
    if (!op.zero_points.empty()) return false;
    if (op.groups > 1 && request.layout != Layout::channels_last) return false;
    const auto is_wide = [](const WindowAxis& axis) { return axis.size > 1; };
    if (std::ranges::any_of(op.window.axes, is_wide)) return !pointwise_;
    return ConvGeometry(request.node).is_pointwise() == pointwise_;
  }

  std::optional<std::string> shape_refusal(const Request& request) const override {
    if (format_.uses_tiles()) {
      if (request.node.as<Conv>()->transposed) return "it is transposed";
      if (format_.target == Target::amx && !request_tile_registers())
        return "the system refuses AMX";
    }
    // The depthwise kernel cuts such a sum into other stretches.
    const Shape& filters = request.node.inputs[Conv::kWeights]->shape;
    if (request.node.reproducible && dtype_ == DType::f32 && filters[1] == 1 &&
        filters[2] * filters[3] > kLongestPlainSum) {
      return kOtherBits;
    }
    if (!lowers_precision()) return std::nullopt;
    const ConvGeometry geometry(request.node);
    // A short sum gains little time from rounding, and has few terms to average out its errors.
    const double least_terms = pointwise_ ? 16 : 32;
    if (static_cast<double>(geometry.inputs) * geometry.taps_per_output() < least_terms) {
      return "the sums are too short for bf16";
    }
    if (geometry.groups > 1 && geometry.inputs % 2 != 0) {
      return "a group has an odd number of input channels";
    }
    return std::nullopt;
  }

  bool pointwise_;
  MatrixFormat format_;
};

}  // namespace

void add_matrix_kernels(KernelList& list, const TargetSet& targets) {
  const auto add = [&](std::string_view precision, const MatrixFormat& format) {
    for (const bool pointwise : {false, true}) {
      list.push_back(std::make_unique<MatrixKernel>(pointwise, precision, format));
    }
  };
  const auto add_f32 = [&]<Target kTarget> {
    add("f32", {Arithmetic::f32, kTarget, f32_matrix_routines<kTarget>()});
  };
  targets.for_each_simd(add_f32);
  targets.for_each_half(add_f32);
  targets.for_each_bf16([&]<Target kTarget> {
    add("bf16", {Arithmetic::bf16, kTarget, bf16_matrix_routines<kTarget>()});
  });
  targets.for_each_dot([&]<Target kTarget> {
    add("int8", {Arithmetic::int8, kTarget, int8_matrix_routines<kTarget>()});
  });
  targets.for_each_tile([&]<Target kTarget> {
    add("int8", {Arithmetic::int8, kTarget, int8_tile_routines<kTarget>()});
    add("bf16", {Arithmetic::bf16, kTarget, bf16_tile_routines<kTarget>()});
  });
}

}  // namespace dwell::cpu
