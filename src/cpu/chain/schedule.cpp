#include "cpu/chain/schedule.h"

#include <algorithm>
#include <bit>

#include <limits>
#include <numeric>
#include <ranges>

#include "platform/caches.h"

namespace dwell::cpu {
namespace {

// The model's constants are fitted on Zen 4. They count only the time that arithmetic cannot hide.
constexpr double kL1Bytes = kCaches.l1_bytes;
constexpr double kL2Bytes = kCaches.l2_bytes;
constexpr double kL3Bytes = kCaches.l3_bytes;
constexpr double kCyclesPerL2Byte = 0.025 * kCaches.slowness;
constexpr double kCyclesPerL3Byte = 0.08 * kCaches.slowness;
constexpr double kCyclesPerMemoryByte = 0.2 * kCaches.slowness;
/// Weights are only read, in order, so they arrive faster than activations do.
constexpr double kCyclesPerL2WeightByte = 0.006 * kCaches.slowness;
constexpr double kCyclesPerL3WeightByte = 0.03 * kCaches.slowness;
constexpr double kCyclesPerStageCall = 500;

/// The cost of writing a byte and reading it back, amid a working set of this size.
double cycles_per_byte(double working_set) {
  // A cache fades out rather than ends, and other data compete for it.
  const auto missed = [&](double size) { return std::clamp((working_set / size) - 0.5, 0.0, 1.0); };
  return (missed(kL1Bytes) * kCyclesPerL2Byte) +
         (missed(kL2Bytes) * (kCyclesPerL3Byte - kCyclesPerL2Byte)) +
         (missed(kL3Bytes) * (kCyclesPerMemoryByte - kCyclesPerL3Byte));
}

Interval middle(int64_t count, int64_t rows) {
  const int64_t begin = (rows - count) / 2;
  return {begin, begin + count};
}

/// The cost of reading these rows of a chain's input.
double input_cycles(const Link& first, Interval rows, double channel_share, bool sliced,
                    double images) {
  const Descriptor& input = first.call->inputs[0];
  if (input.shape.size() != 4) return 0;
  const int64_t row_bytes =
      input.shape[1] * input.shape[3] * static_cast<int64_t>(size_of(input.dtype));
  auto bytes = static_cast<double>(row_bytes * rows.size());
  if (first.footprint.channelwise) bytes *= channel_share;
  // A slice that needs every channel reads mostly what other cores wrote.
  const bool foreign = sliced && !first.footprint.channelwise;
  return bytes * (foreign ? kCyclesPerL3Byte : cycles_per_byte(bytes * images)) / 2;
}

/// The time of the largest task.
double task_cycles(std::span<const Link> links, const Schedule& schedule) {
  const Link& last = links.back();
  const double channel_share = static_cast<double>(schedule.widest_slice(last.channels)) /
                               static_cast<double>(last.channels);
  Interval band = middle(ceil_div(last.rows, schedule.bands), last.rows);
  int64_t ring_rows = 0;
  const auto strides = static_cast<double>(ceil_div(band.size(), schedule.stride_rows));
  const double images = static_cast<double>(ceil_div(last.images, schedule.bands));

  double cycles = 0;
  double weights = 0;
  double rings = 0;
  double ring_traffic = 0;
  for (const Link& link : std::views::reverse(links)) {
    const auto rows = static_cast<double>(band.size());
    const double row_bytes =
        static_cast<double>(link.width * link.channels * link.element_bytes) * channel_share;
    const int64_t each = schedule.stride_of(link, last);
    const int64_t step = link.footprint.row_step;
    const double charged =
        rows * static_cast<double>(round_up(each, step)) / static_cast<double>(each);
    cycles +=
        link.cycles * channel_share * charged / static_cast<double>(round_up(link.rows, step));
    cycles += static_cast<double>(ceil_div(band.size(), each)) * kCyclesPerStageCall;
    weights += static_cast<double>(link.footprint.weight_bytes) * channel_share;
    if (link.hidden) {
      rings += row_bytes * static_cast<double>(ring_rows);
      ring_traffic += row_bytes * rows;
    } else {
      cycles += row_bytes * rows * cycles_per_byte(row_bytes * rows * images) / 2;
    }
    band = link.reach(band);
    ring_rows = link.reach(middle(each, link.rows)).size();
  }
  const double again = weights + rings > kL2Bytes ? kCyclesPerL3WeightByte : kCyclesPerL2WeightByte;
  cycles += weights * (kCyclesPerL3WeightByte + ((strides - 1) * again));
  cycles += ring_traffic * cycles_per_byte(rings);
  return cycles + input_cycles(links[0], band, channel_share, schedule.slices > 1, images);
}

}  // namespace

Interval Schedule::slice(int64_t index, int64_t channels) const {
  const int64_t steps = ceil_div(channels, channel_step);
  return {steps * index / slices * channel_step,
          std::min(channels, steps * (index + 1) / slices * channel_step)};
}

int64_t Schedule::widest_slice(int64_t channels) const {
  return std::min(channels, ceil_div(ceil_div(channels, channel_step), slices) * channel_step);
}

Schedule schedule_chain(std::span<const Link> links, int threads) {
  const Link& last = links.back();
  Schedule trial;
  for (const Link& link : links) {
    trial.channel_step = std::lcm(trial.channel_step, link.footprint.channel_step);
  }
  const bool sliceable = std::ranges::all_of(
      links.subspan(1), [](const Link& link) { return link.footprint.channelwise; });
  const int64_t most_slices = sliceable ? ceil_div(last.channels, trial.channel_step) : 1;

  Schedule best{.cycles = std::numeric_limits<double>::infinity()};
  const auto consider = [&](int64_t bands, int64_t slices) {
    trial.bands = std::min(bands, last.rows);
    trial.slices = std::min(slices, most_slices);
    const int64_t tasks = last.images * trial.bands * trial.slices;
    const int64_t band_rows = ceil_div(last.rows, trial.bands);
    for (int64_t rows = band_rows; rows > 0;
         rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(rows) / 2)) {
      trial.stride_rows = rows;
      trial.cycles = task_cycles(links, trial) * static_cast<double>(ceil_div(tasks, threads));
      if (std::min<int64_t>(tasks, threads) > 1) trial.cycles += kBarrierCycles;
      if (trial.cycles < best.cycles) best = trial;
      if (links.size() == 1) break;
    }
  };
  consider(1, 1);
  for (int64_t parts = threads / std::gcd<int64_t>(threads, last.images); parts > 1; parts /= 2) {
    for (int64_t slices = 1; slices <= parts; ++slices) {
      if (parts % slices == 0) consider(parts / slices, slices);
    }
  }
  return best;
}

}  // namespace dwell::cpu
