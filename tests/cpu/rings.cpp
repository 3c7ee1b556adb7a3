#include "cpu/rings.h"

#include <algorithm>
#include <cstring>

#include "base/alignment.h"
#include "cpu/memory.h"
#include "cpu/stage.h"

namespace dwell::test {
namespace {

using cpu::Area;
using cpu::Interval;
using cpu::Rows;

Rows image_of(const Descriptor& tensor, std::span<std::byte* const> buffers, int64_t image) {
  if (tensor.buffer < 0) return {};
  Rows rows = Rows::of(tensor);
  const int64_t skipped = tensor.shape.size() == 4 && tensor.shape[0] > 1 ? tensor.pitches[0] : 0;
  rows.data = buffers[tensor.buffer] + ((tensor.offset + (image * skipped)) * rows.element_bytes);
  return rows;
}

/// Holds one area of an image, and starts at a random slot.
class Ring {
 public:
  Ring(const Descriptor& tensor, Area area, Random& random)
      : area_(area),
        width_(tensor.shape[3]),
        element_(static_cast<int>(size_of(tensor.dtype))),
        pixel_(round_up(area.channels.size(), random.pick({1, 16})) * element_),
        slots_(std::max<int64_t>(area.rows.size(), 1) + random.integer(0, 1)),
        first_row_(area.rows.begin - random.integer(0, slots_ - 1)),
        memory_(slots_ * width_ * pixel_) {}

  Rows rows() const {
    return {.data = memory_.data() - (area_.channels.begin * element_),
            .row_pitch = width_ * pixel_,
            .pixel_pitch = pixel_,
            .element_bytes = element_,
            .ring = static_cast<int32_t>(slots_),
            .first_row = static_cast<int32_t>(first_row_)};
  }

  void fill_from(const Rows& image) const { copy(image, rows()); }
  void drain_to(const Rows& image) const { copy(rows(), image); }

 private:
  void copy(const Rows& from, const Rows& to) const {
    for (int64_t y = area_.rows.begin; y < area_.rows.end; ++y) {
      for (int64_t x = 0; x < width_; ++x) {
        std::memcpy(to.at(y, area_.channels.begin) + (x * to.pixel_pitch),
                    from.at(y, area_.channels.begin) + (x * from.pixel_pitch),
                    area_.channels.size() * element_);
      }
    }
  }

  Area area_;
  int64_t width_;
  int element_;
  int64_t pixel_;
  int64_t slots_;
  int64_t first_row_;
  GuardedBytes memory_;
};

Area area_read(const cpu::Footprint& footprint, Area made, int64_t input_channels) {
  if (!footprint.channelwise) made.channels = {0, input_channels};
  if (footprint.reach.empty()) return made;
  return {{footprint.reach[made.rows.begin].begin, footprint.reach[made.rows.end - 1].end},
          made.channels};
}

}  // namespace

bool run_between_rings(const Call& call, std::span<std::byte* const> buffers, cpu::Context& context,
                       Random& random) {
  const auto& kernel = dynamic_cast<const cpu::StageKernel&>(*call.kernel);
  const cpu::Footprint footprint = kernel.footprint(call);
  if (footprint.reduces) return false;
  const auto stage = kernel.make_stage(call, context);
  const GuardedBytes scratch(round_up(stage->scratch_bytes(), kCacheLine));
  const Descriptor& first = call.inputs[0];
  const Descriptor& output = call.outputs[0];

  const auto compute = [&](int64_t image, Area area) {
    std::vector<Rows> inputs;
    inputs.reserve(call.inputs.size());
    for (const Descriptor& input : call.inputs) inputs.push_back(image_of(input, buffers, image));
    std::optional<Ring> source;
    if (first.fits(Layout::channels_last)) {
      source.emplace(first, area_read(footprint, area, first.shape[1]), random);
      source->fill_from(inputs[0]);
      inputs[0] = source->rows();
    }
    const Ring result(output, area, random);
    stage->compute(inputs, result.rows(), area, scratch.data());
    result.drain_to(image_of(output, buffers, image));
  };

  const int64_t channels = output.shape[1];
  const int64_t height = output.shape[2];
  const int64_t band = random.integer(ceil_div(height, 4), ceil_div(height, 2));
  const int64_t group =
      round_up(random.integer(ceil_div(channels, 3), channels), footprint.channel_step);
  for (int64_t image = 0; image < output.shape[0]; ++image) {
    for (int64_t channel = 0; channel < channels; channel += group) {
      for (int64_t row = 0; row < height; row += band) {
        compute(image, {Interval{row, std::min(row + band, height)},
                        Interval{channel, std::min(channel + group, channels)}});
      }
    }
  }
  return true;
}

}  // namespace dwell::test
