// Chooses the step between two bytes for each channel of a group.
//
// Channels of efficient networks differ in range by hundreds of times, so one step for all loses
// the small ones. A depthwise layer can take any step and zero point for each channel. Any other
// layer sums across channels: it needs one zero point, and takes the steps into its weights, which
// then round worse. Its steps are thus a compromise between the two errors.
#pragma once

#include <span>
#include <vector>

#include "quantize/groups.h"
#include "quantize/statistics.h"

namespace dwell::quantizer {

struct Ranges {
  /// For each of the group's channels.
  std::vector<float> steps;
  /// One for all, or one for each channel if only depthwise layers read them.
  std::vector<uint8_t> zero_points;

  bool has_own_zero_points() const { return zero_points.size() > 1; }
  /// For each channel of a reader's operand.
  std::vector<float> steps_for(const Group::Reader& reader) const;
};

Ranges choose_ranges(const Group& group, std::span<const Layer> layers,
                     std::span<const LayerStatistics> statistics);

}  // namespace dwell::quantizer
