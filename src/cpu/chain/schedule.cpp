#include "cpu/chain/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>

#include "cpu/kernels/loops.h"

namespace dwell::cpu {
namespace {

/// A run can stop only between strides, so none should take much over a millisecond.
constexpr double kLongestStrideCycles = 3e6;
/// A smaller task does not fill the routines' registers, which costs more than sharing it gains.
constexpr int64_t kLeastTaskPixels = 48;
constexpr int64_t kLeastTaskChannels = 64;

/// The cost of writing a byte and reading it back, amid a working set of this size.
double cycles_per_byte(double working_set, const Machine& machine) {
  // A cache fades out rather than ends, and other data compete for it.
  const auto missed = [&](double size) { return std::clamp((working_set / size) - 0.5, 0.0, 1.0); };
  return (missed(machine.l1_bytes) * machine.l2_byte) +
         (missed(machine.l2_bytes) * (machine.l3_byte - machine.l2_byte)) +
         (missed(machine.l3_bytes) * (machine.memory_byte - machine.l3_byte));
}

/// `count` rows in the middle of the link's output, where it may start a band.
Interval middle(int64_t count, const Link& link) {
  const int64_t step = link.footprint.row_step;
  const int64_t begin = step == 1 ? (link.rows - count) / 2 : (link.rows - count) / 2 / step * step;
  return {begin, begin + count};
}

/// The cost of reading these rows of a chain's input.
double input_cycles(const Link& first, Interval rows, double channel_share, bool sliced,
                    double images, const Machine& machine) {
  const Descriptor& input = first.call->inputs[0];
  if (input.shape.size() != 4) return 0;
  const int64_t row_bytes =
      input.shape[1] * input.shape[3] * static_cast<int64_t>(size_of(input.dtype));
  auto bytes = static_cast<double>(row_bytes * rows.size());
  if (first.footprint.channelwise) bytes *= channel_share;
  // A slice that needs every channel reads mostly what other cores wrote.
  const bool foreign = sliced && !first.footprint.channelwise;
  return bytes *
         (foreign ? machine.l3_byte + (2 * machine.shared_byte)
                  : cycles_per_byte(bytes * images, machine)) /
         2;
}

/// How much longer these rows take for not filling their last step of pixels.
double idle_factor(const Link& link, int64_t rows) {
  const int64_t pixels = rows * link.width;
  if (link.footprint.pixel_step == 1 || pixels == 0) return 1;
  return static_cast<double>(round_up(pixels, link.footprint.pixel_step)) /
         static_cast<double>(pixels);
}

/// The most that `count` neighbours hold, of `parts` even parts that begin at multiples of `step`.
int64_t widest_part(int64_t size, int64_t step, int64_t parts, int64_t count = 1) {
  return parts == 1 ? size : std::min(size, ceil_div(ceil_div(size, step) * count, parts) * step);
}

/// The time of this many of the largest tasks, each of which goes on from the one before.
double task_cycles(std::span<const Link> links, const Schedule& schedule, int64_t tasks,
                   const Machine& machine) {
  const Link& last = links.back();
  const double channel_share = static_cast<double>(schedule.widest_slice(last.channels)) /
                               static_cast<double>(last.channels);
  const int64_t band_rows = widest_part(last.rows, schedule.row_step, schedule.bands, tasks);
  const int64_t first_row = (last.rows - band_rows) / 2 / schedule.row_step * schedule.row_step;
  Interval band = {first_row, first_row + band_rows};
  int64_t ring_rows = 0;
  const auto strides = static_cast<double>(ceil_div(band_rows, schedule.stride_rows));
  const double images = static_cast<double>(ceil_div(last.images, schedule.bands));

  const double shared = schedule.bands * schedule.slices > 1 ? machine.shared_byte : 0;

  double cycles = 0;
  double weights = 0;
  double rings = 0;
  double ring_traffic = 0;
  for (const Link& link : std::views::reverse(links)) {
    band = link.whole_steps(band);
    const auto rows = static_cast<double>(band.size());
    const double row_bytes =
        static_cast<double>(link.width * link.channels * link.element_bytes) * channel_share;
    const int64_t each = schedule.stride_of(link, last);
    const int64_t step = link.footprint.row_step;
    const double share = step == 1 ? rows / static_cast<double>(link.rows)
                                   : static_cast<double>(ceil_div(band.size(), step)) /
                                         static_cast<double>(ceil_div(link.rows, step));
    cycles += machine.arithmetic * link.cycles * share *
              std::lerp(channel_share, 1.0, link.footprint.input_share) *
              idle_factor(link, std::min(each, band.size())) / idle_factor(link, link.rows);
    cycles += machine.stage_call * std::ceil(rows / static_cast<double>(each));
    weights += static_cast<double>(link.footprint.weight_bytes) * channel_share;
    if (link.hidden) {
      rings += row_bytes * static_cast<double>(ring_rows + step - 1);
      ring_traffic += row_bytes * rows;
    } else {
      cycles +=
          row_bytes * rows * (shared + (cycles_per_byte(row_bytes * rows * images, machine) / 2));
    }
    band = link.reach(band);
    ring_rows = link.reach(middle(each, link)).size();
  }
  const double again =
      weights + rings > machine.l2_bytes ? machine.l3_weight_byte : machine.l2_weight_byte;
  cycles += weights * (machine.l3_weight_byte + ((strides - 1) * again));
  cycles += ring_traffic * cycles_per_byte(rings, machine);
  return cycles + input_cycles(links[0], band, channel_share, schedule.slices > 1, images, machine);
}

/// With the steps that suit all the links.
Schedule uncut_schedule(std::span<const Link> links) {
  Schedule schedule;
  // Only the links that make the same rows as the last are cut where it is.
  bool has_same_rows = true;
  for (const Link& link : std::views::reverse(links)) {
    schedule.channel_step = std::lcm(schedule.channel_step, link.footprint.channel_step);
    if (has_same_rows) schedule.row_step = std::lcm(schedule.row_step, link.footprint.row_step);
    has_same_rows &= link.footprint.reach.empty();
  }
  return schedule;
}

}  // namespace

Interval Schedule::band(int64_t index, int64_t rows) const {
  return piece_of(rows, index, bands, row_step);
}

int64_t Schedule::widest_band(int64_t rows) const { return widest_part(rows, row_step, bands); }

Interval Schedule::slice(int64_t index, int64_t channels) const {
  return piece_of(channels, index, slices, channel_step);
}

int64_t Schedule::widest_slice(int64_t channels) const {
  return widest_part(channels, channel_step, slices);
}

double estimate_chain(std::span<const Link> links, const Schedule& schedule, int threads,
                      const Machine& machine) {
  const int64_t tasks = links.back().images * schedule.bands * schedule.slices;
  const int64_t members = std::min<int64_t>(tasks, threads);
  const int64_t turns = ceil_div(tasks, threads);
  const int64_t joined = schedule.runs_down ? std::min(turns, schedule.bands) : 1;
  const double task = task_cycles(links, schedule, 1, machine);
  const double share = (joined > 1 ? task_cycles(links, schedule, joined, machine) : task) *
                       static_cast<double>(turns) / static_cast<double>(joined);
  // The others take what a straggler has not begun.
  const double unshared = std::min(share, (1 + machine.straggler) * task);
  return share + (machine.straggler_among(members) * unshared) + machine.barrier_for(members);
}

Schedule schedule_chain(std::span<const Link> links, int threads) {
  const Link& last = links.back();
  Schedule trial = uncut_schedule(links);
  const bool sliceable = std::ranges::all_of(
      links.subspan(1), [](const Link& link) { return link.footprint.channelwise; });
  const int64_t most_slices = sliceable ? ceil_div(last.channels, trial.channel_step) : 1;
  double arithmetic = 0;
  for (const Link& link : links) arithmetic += link.cycles;
  const auto brief_parts = static_cast<int64_t>(std::ceil(arithmetic / kLongestStrideCycles));

  Schedule best{.cycles = std::numeric_limits<double>::infinity()};
  const auto try_strides = [&](int64_t bands, int64_t slices) {
    trial.bands = std::min(bands, ceil_div(last.rows, trial.row_step));
    trial.slices = std::min(slices, most_slices);
    for (int64_t rows = trial.widest_band(last.rows);;
         rows = static_cast<int64_t>(std::bit_ceil<uint64_t>(rows) / 2)) {
      const bool is_least = rows <= trial.row_step;
      const bool is_brief = ceil_div(last.rows, rows) * trial.slices >= brief_parts ||
                            (is_least && trial.slices == most_slices);
      if (is_brief) {
        trial.stride_rows = rows;
        trial.cycles = estimate_chain(links, trial, threads, this_machine());
        if (trial.cycles < best.cycles) best = trial;
      }
      if (is_least || (is_brief && links.size() == 1)) break;
    }
  };
  const auto consider = [&](int64_t bands, int64_t slices) {
    trial.runs_down = false;
    try_strides(bands, slices);
    const int64_t more = ceil_div(brief_parts, trial.bands * trial.slices);
    if (more > 1 && trial.slices < most_slices) try_strides(bands, slices * more);
  };
  // Several tasks for each member let the others relieve a straggler.
  const auto consider_finer = [&](int64_t bands, int64_t slices) {
    // Where rows come in steps so do columns, and a square of them takes a pixel's register.
    const int64_t least_rows =
        trial.row_step * ceil_div(kLeastTaskPixels * trial.row_step, last.width);
    const int64_t finest_bands = last.rows / least_rows;
    const int64_t finest_slices = std::min(most_slices, last.channels / kLeastTaskChannels);
    for (const int64_t turns : {4, 8}) {
      trial.runs_down = true;
      if (finest_bands > 2 * bands) try_strides(std::min(bands * turns, finest_bands), slices);
      trial.runs_down = false;
      if (finest_slices > 2 * slices) try_strides(bands, std::min(slices * turns, finest_slices));
    }
  };
  consider(1, 1);
  const int64_t most_parts = threads / std::gcd<int64_t>(threads, last.images);
  const bool has_stragglers = this_machine().straggler_among(threads) > 0;
  for (int64_t parts = most_parts; parts > 1; parts /= 2) {
    for (int64_t slices = 1; slices <= parts; ++slices) {
      if (parts % slices != 0) continue;
      consider(parts / slices, slices);
      if (has_stragglers && parts == most_parts) consider_finer(parts / slices, slices);
    }
  }
  return best;
}

}  // namespace dwell::cpu
