// A panel starts as pixels of adjacent channels. Where the pixels touch they become one run, so
// that a narrow tensor wastes no lanes.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/kernels/image.h"
#include "cpu/kernels/map.h"

namespace dwell::cpu {
namespace {

/// A per-channel operand is repeated into a pattern of a multiple of this many elements.
constexpr int64_t kPatternStep = 128;
constexpr int64_t kLongestPattern = 1024;
constexpr int64_t kPatternBytes = kLongestPattern * sizeof(float);
constexpr int64_t kVectorBytes = 64;
constexpr float kZero = 0;

class MapStage final : public Stage {
 public:
  MapStage(std::unique_ptr<const Map> map, const Call& call)
      : map_(std::move(map)), size_(call.outputs[0].shape) {
    for (const Map::Operand& operand : map_->operands) {
      const bool is_output = operand.input == Map::Operand::kOutput;
      const ImageSize size = is_output ? size_ : ImageSize(call.inputs[operand.input].shape);
      sources_.push_back(
          {.input = operand.input,
           .channels = operand.zero_extended ? size.channels : size_.channels,
           .spreads_channel = size.channels == 1 && size_.channels > 1,
           .spreads_row = size.rows == 1 && size_.rows > 1,
           .spreads_column = size.columns == 1 && (size_.columns > 1 || size.rows == 1)});
    }
  }

  void compute(std::span<const Rows> inputs, const Rows& output, Area area,
               std::byte* scratch) const override {
    const std::span streams(reinterpret_cast<Stream*>(scratch + pattern_bytes()), sources_.size());
    for (Interval channels = area.channels; channels.size() > 0;) {
      Area part{.channels = channels};
      for (Interval rows = area.rows; rows.size() > 0; rows.begin = part.rows.end) {
        part.rows = {rows.begin, output.run_end(rows, size_.columns)};
        part.channels.end = output.adjacent_end(part.channels);
        for (size_t index = 0; index < sources_.size(); ++index) {
          const int input = sources_[index].input;
          streams[index] =
              open(sources_[index], input == Map::Operand::kOutput ? output : inputs[input], part);
        }
        const Panel panel{.operands = streams.data(),
                          .output = output.at(part.rows.begin, part.channels.begin),
                          .output_pitch = output.pixel_pitch,
                          .runs = part.rows.size() * size_.columns,
                          .length = part.channels.size()};
        apply(panel, streams, output.element_bytes, scratch);
      }
      channels.begin = part.channels.end;
    }
  }

  int64_t scratch_bytes() const override {
    return pattern_bytes() + (std::ssize(sources_) * static_cast<int64_t>(sizeof(Stream)));
  }

 private:
  struct Source {
    int input;
    /// Channels from here on read as 0.
    int64_t channels;
    bool spreads_channel;
    bool spreads_row;
    bool spreads_column;
  };

  int64_t pattern_bytes() const { return std::ssize(sources_) * kPatternBytes; }

  /// The stream from the corner of `part` on. Shrinks `part` to what the stream can cover.
  Stream open(const Source& source, Rows rows, Area& part) const {
    if (part.channels.begin >= source.channels) return {reinterpret_cast<const std::byte*>(&kZero)};
    if (source.spreads_row) {
      rows.data = rows.at(0);
      rows.row_pitch = rows.ring = 0;
    }
    if (source.spreads_column) rows.pixel_pitch = 0;
    part.rows.end = rows.run_end(part.rows, size_.columns);
    part.channels.end = std::min(part.channels.end, source.channels);
    if (source.spreads_channel) return {rows.at(part.rows.begin), rows.pixel_pitch, 0};
    part.channels.end = rows.adjacent_end(part.channels);
    return {rows.at(part.rows.begin, part.channels.begin), rows.pixel_pitch, rows.element_bytes};
  }

  /// Joins as many of the panel's runs as its operands allow.
  void apply(Panel panel, std::span<Stream> streams, int64_t element, std::byte* patterns) const {
    const auto is_even = [&](const Stream& each) { return each.pitch == each.step * panel.length; };
    const auto repeats = [&](const Stream& each) { return each.pitch == 0 && each.step != 0; };
    const auto can_join = [&](const Stream& each) { return is_even(each) || repeats(each); };
    if (panel.output_pitch != element * panel.length || !std::ranges::all_of(streams, can_join)) {
      return map_->apply(panel);
    }
    if (panel.length == 1) {
      for (Stream& stream : streams) stream.step = stream.pitch;
    }
    if (std::ranges::all_of(streams, is_even)) {
      return map_->apply({panel.operands, panel.output, 0, 1, panel.runs * panel.length});
    }
    const int64_t group = kPatternStep / std::gcd(kPatternStep, panel.length);
    const int64_t length = group * panel.length;
    const bool fills_vectors =
        panel.length % kChannelStep == 0 && panel.length * element >= kVectorBytes;
    if (fills_vectors || length > kLongestPattern || panel.runs < 4 * group) {
      return map_->apply(panel);
    }
    for (Stream& stream : streams) {
      if (repeats(stream)) {
        repeat(stream.data, panel.length * stream.step, group, patterns);
        stream.data = patterns;
        patterns += kPatternBytes;
      }
      stream.pitch *= group;
    }
    const int64_t groups = panel.runs / group;
    map_->apply({panel.operands, panel.output, length * element, groups, length});
    for (Stream& stream : streams) stream.data += groups * stream.pitch;
    map_->apply({panel.operands, panel.output + (groups * length * element), 0, 1,
                 panel.runs % group * panel.length});
  }

  /// `times` is a power of two.
  static void repeat(const std::byte* from, int64_t bytes, int64_t times, std::byte* to) {
    std::memcpy(to, from, bytes);
    for (int64_t done = bytes; done < bytes * times; done *= 2) std::memcpy(to + done, to, done);
  }

  std::unique_ptr<const Map> map_;
  ImageSize size_;
  std::vector<Source> sources_;
};

}  // namespace

std::unique_ptr<Stage> make_map_stage(std::unique_ptr<const Map> map, const Call& call) {
  return std::make_unique<MapStage>(std::move(map), call);
}

}  // namespace dwell::cpu
