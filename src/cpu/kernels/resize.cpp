#include "cpu/kernels/resize.h"

#include <array>
#include <cstring>
#include <utility>

#include "cpu/kernels/image.h"
#include "cpu/stage.h"
#include "ops/nn/resize.h"

namespace dwell::cpu {
namespace {

/// A node's samples, with those of the columns in the form that routines take.
struct Sampling {
  explicit Sampling(const Node& node)
      : input_width(node.inputs[0]->shape[3]),
        output_width(node.output()->shape[3]),
        rows(node.as<Resize>()->samples(node, 2)) {
    std::vector<Sample> columns = node.as<Resize>()->samples(node, 3);
    columns.resize(columns.size() + kChannelStep, Sample(columns.back()));
    for (const Sample& column : columns) {
      low.push_back(static_cast<int32_t>(column.low));
      high.push_back(static_cast<int32_t>(column.high));
      weight.push_back(column.weight);
    }
  }

  ColumnSamples columns() const { return {low.data(), high.data(), weight.data(), output_width}; }

  int64_t input_width;
  int64_t output_width;
  std::vector<Sample> rows;
  std::vector<int32_t> low;
  std::vector<int32_t> high;
  std::vector<float> weight;
};

class NearestStage final : public Stage {
 public:
  NearestStage(const ResizeRoutines& routines, const Node& node)
      : routines_(routines), sampling_(node) {}

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* /*scratch*/) const override {
    const Rows& input = inputs[0];
    for_each_adjacent(input, output, area.channels, [&](Interval channels) {
      const int64_t bytes = channels.size() * output.element_bytes;
      for (int64_t y = area.rows.begin; y < area.rows.end; ++y) {
        const int64_t source = sampling_.rows[y].low;
        std::byte* to = output.at(y, channels.begin);
        if (y > area.rows.begin && source == sampling_.rows[y - 1].low &&
            output.pixel_pitch == bytes) {
          std::memcpy(to, output.at(y - 1, channels.begin), sampling_.output_width * bytes);
          continue;
        }
        routines_.pick(
            {input.at(source, channels.begin), sampling_.input_width, input.pixel_pitch, bytes},
            sampling_.low.data(), {to, sampling_.output_width, output.pixel_pitch, bytes});
      }
    });
  }

 private:
  ResizeRoutines routines_;
  Sampling sampling_;
};

class LinearStage final : public Stage {
 public:
  LinearStage(const LinearRoutines& routines, const Call& call)
      : routines_(routines),
        sampling_(*call.node),
        line_bytes_(line_bytes(sampling_.output_width * call.outputs[0].shape[1])) {}

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    const Rows& input = inputs[0];
    for_each_adjacent(input, output, area.channels, [&](Interval channels) {
      // A sample's two rows are neighbours, so even rows can have one line and odd rows the other.
      std::array<int64_t, 2> held = {-1, -1};
      const auto line_of = [&](int64_t row) {
        auto* line = reinterpret_cast<float*>(scratch + (row % 2 * line_bytes_));
        if (std::exchange(held[row % 2], row) != row) {
          routines_.stretch({input.at(row, channels.begin), sampling_.input_width,
                             input.pixel_pitch, channels.size()},
                            sampling_.columns(), line);
        }
        return line;
      };
      for (int64_t y = area.rows.begin; y < area.rows.end; ++y) {
        const Sample& sample = sampling_.rows[y];
        routines_.blend(line_of(sample.low), line_of(sample.high), sample.weight,
                        {output.at(y, channels.begin), sampling_.output_width, output.pixel_pitch,
                         channels.size()});
      }
    });
  }

  int64_t scratch_bytes() const override { return 2 * line_bytes_; }

 private:
  LinearRoutines routines_;
  Sampling sampling_;
  int64_t line_bytes_;
};

class ResizeKernel final : public StageKernel {
 public:
  ResizeKernel(Target target, ResizeRoutines routines)
      : StageKernel(kernel_name("resize", target),
                    {Layout::channels_last, Layout::blocked16, Layout::blocked8, Layout::planar}),
        target_(target),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    if (request.node.as<Resize>() == nullptr) return kOtherOperator;
    if (request.node.inputs[0]->shape[3] > INT32_MAX) return "the rows are too long";
    return {};
  }

  double cost(const Request& request) const override {
    const Value& value = *request.node.output();
    const ImageSize output(value.shape);
    const TargetFacts& facts = facts_of(target_);
    const double flat =
        facts.cycles * static_cast<double>(ceil_div(element_count(value.shape), facts.lanes));
    // Columns are sampled only once for each input row that is used.
    ImageSize sampled = output;
    const int64_t input_rows = request.node.inputs[0]->shape[2];
    if (request.node.as<Resize>()->filter == Resize::Filter::nearest) {
      sampled.rows = std::min(input_rows, output.rows);
      const int64_t per_lane = size_of(value.dtype) == 1 ? 4 : 1;
      return (flat / static_cast<double>(per_lane)) +
             (2 * sweep_cycles(sampled, request.layout, target_, per_lane));
    }
    sampled.rows = std::min(input_rows, 2 * output.rows);
    const bool is_plane = adjacent_channels(request.layout, output.channels) == 1;
    if (is_plane && request.node.inputs[0]->shape[3] < output.columns) {
      sampled.columns = 2 * ceil_div(output.columns, facts.lanes);
    }
    return (3 * flat) + (4 * sweep_cycles(sampled, request.layout, target_));
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == 0 ? Access::pitched : Access::none;
  }

  Footprint footprint(const Call& call) const override {
    Footprint result{.channelwise = true, .channel_step = kChannelStep};
    for (const Sample& sample : call.node->as<Resize>()->samples(*call.node, 2)) {
      result.reach.push_back({sample.low, sample.high + 1});
    }
    return result;
  }

  std::unique_ptr<Stage> make_stage(const Call& call, Context& /*context*/) const override {
    if (call.node->as<Resize>()->filter == Resize::Filter::nearest) {
      return std::make_unique<NearestStage>(routines_, *call.node);
    }
    const bool is_bytes = call.outputs[0].dtype == DType::u8;
    return std::make_unique<LinearStage>(is_bytes ? routines_.linear_u8 : routines_.linear_f32,
                                         call);
  }

 private:
  Target target_;
  ResizeRoutines routines_;
};

}  // namespace

void add_resize_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<ResizeKernel>(kTarget, resize_routines<kTarget>()));
  });
}

}  // namespace dwell::cpu
