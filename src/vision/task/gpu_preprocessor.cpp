#include "vision/task/gpu_preprocessor.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "graph/shape.h"

namespace dwell::vision {
namespace {

// The kernel reads one array of ints: a `Batch`, two `Axis` for each image, and then their taps.

struct KernelComponent {
  /// Where pixel (0, 0) would be among the copied bytes.
  int32_t origin;
  /// Down, then across.
  int32_t strides[2];
  int32_t shifts[2];
};

struct KernelBatch {
  int32_t images, height, width, channels;
  int32_t image_pitch, row_pitch, pixel_pitch, channel_offsets[3];
  int32_t pad_colour, is_yuv;
  YuvToRgb to_rgb;
  KernelComponent components[3];
};

struct KernelAxis {
  /// The pixels of the image that show the frame.
  int32_t first, count;
  /// Where each has three ints: its first source, its number of them, and where their weights are.
  int32_t taps;
  int32_t is_filtered_first;
};

int32_t narrowed(int64_t number) {
  require<DeviceError>(std::in_range<int32_t>(number),
                       "the frame or the batch is too large for the GPU's 32-bit indices");
  return static_cast<int32_t>(number);
}

/// Bytes of the frame that go to the device.
struct Stretch {
  intptr_t begin;
  intptr_t end;
  int64_t offset = 0;
};

/// The lowest and highest offsets that the framings reach along one axis.
std::pair<int64_t, int64_t> reach_of(std::span<const Framing> framings, Side Framing::*side,
                                     int64_t stride, int shift) {
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = 0;
  for (const Framing& framing : framings) {
    first = std::min(first, (framing.*side).origin);
    last = std::max(last, (framing.*side).origin + (framing.*side).frame_size - 1);
  }
  return std::minmax({(first >> shift) * stride, (last >> shift) * stride});
}

/// Fills in the components, and returns what to copy. Interleaved ones are copied once.
std::vector<Stretch> lay_out_frame(const Pixels& pixels, std::span<const Framing> framings,
                                   KernelBatch& batch) {
  std::array<Stretch, 3> own{};
  for (int c = 0; c < 3; ++c) {
    KernelComponent& component = batch.components[c];
    own[c].begin = reinterpret_cast<intptr_t>(pixels.origins[c]);
    own[c].end = own[c].begin + 1;
    for (const int axis : {0, 1}) {
      const PixelAxis& along = axis == 0 ? pixels.down : pixels.across;
      component.strides[axis] = narrowed(c == 0 ? along.stride : along.chroma_stride);
      component.shifts[axis] = c == 0 ? 0 : along.chroma_shift;
      const auto [low, high] = reach_of(framings, axis == 0 ? &Framing::down : &Framing::across,
                                        component.strides[axis], component.shifts[axis]);
      own[c].begin += low;
      own[c].end += high;
    }
  }
  std::array order = {0, 1, 2};
  std::ranges::sort(order, {}, [&](int c) { return own[c].begin; });
  std::vector<Stretch> joined;
  for (const int c : order) {
    if (joined.empty()) {
      joined.push_back(own[c]);
    } else if (const Stretch last = joined.back(); own[c].begin > last.end) {
      joined.push_back({own[c].begin, own[c].end, last.offset + (last.end - last.begin)});
    }
    Stretch& stretch = joined.back();
    stretch.end = std::max(stretch.end, own[c].end);
    batch.components[c].origin =
        narrowed(stretch.offset + (reinterpret_cast<intptr_t>(pixels.origins[c]) - stretch.begin));
  }
  return joined;
}

KernelBatch describe_batch(const Preprocessor& preprocessor, const Pixels& pixels,
                           std::span<const Framing> framings) {
  const Framing& framing = framings.front();
  const Shape pitches = dense_pitches(framing.shape);
  narrowed(std::ssize(framings) * element_count(framing.shape));
  KernelBatch batch{.images = narrowed(std::ssize(framings)),
                    .height = narrowed(framing.down.size),
                    .width = narrowed(framing.across.size),
                    .channels = narrowed(framing.shape[framing.channel_axis]),
                    .image_pitch = narrowed(element_count(framing.shape)),
                    .row_pitch = narrowed(pitches[framing.down.axis]),
                    .pixel_pitch = narrowed(pitches[framing.across.axis]),
                    .pad_colour = preprocessor.pad_colour(),
                    .is_yuv = pixels.is_yuv ? 1 : 0,
                    .to_rgb = pixels.to_rgb};
  for (int colour = 0; colour < batch.channels; ++colour) {
    batch.channel_offsets[colour] =
        narrowed(preprocessor.channel_for(colour) * pitches[framing.channel_axis]);
  }
  return batch;
}

void append_taps(const AxisFilter& filter, std::vector<int32_t>& words) {
  const int64_t weights = std::ssize(words) + 3 * std::ssize(filter.taps);
  for (const Taps& taps : filter.taps) {
    words.insert(words.end(), {narrowed(filter.block_starts[taps.first]), narrowed(taps.count),
                               narrowed(weights + taps.weights)});
  }
  words.insert(words.end(), filter.weights.begin(), filter.weights.end());
}

std::vector<int32_t> kernel_words(const KernelBatch& batch, FrameFilter filter,
                                  std::span<const Framing> framings) {
  std::vector<KernelAxis> axes;
  const size_t header = sizeof batch + 2 * framings.size() * sizeof(KernelAxis);
  std::vector<int32_t> words(header / sizeof(int32_t));
  for (const Framing& framing : framings) {
    const bool is_down_first =
        filters_down_first(filter, visible_part(framing.down), visible_part(framing.across));
    for (const Side* side : {&framing.down, &framing.across}) {
      const Scaling scaling = visible_part(*side);
      axes.push_back({.first = narrowed(side->bar()),
                      .count = narrowed(scaling.count),
                      .taps = narrowed(std::ssize(words)),
                      .is_filtered_first = is_down_first == (side == &framing.down) ? 1 : 0});
      append_taps(AxisFilter(filter, scaling, 1), words);
    }
  }
  std::memcpy(words.data(), &batch, sizeof batch);
  std::memcpy(&words[sizeof batch / sizeof(int32_t)], axes.data(), header - sizeof batch);
  return words;
}

}  // namespace

gpu::Dispatch frame_kernel(const gpu::Facts& facts, DType dtype) {
  constexpr int kGroupsPerUnit = 16;
  const int threads = facts.threads_up_to(gpu::kUsualThreads);
  const int64_t groups = int64_t{facts.units} * kGroupsPerUnit;
  const Plan none;
  const gpu::CodegenContext context{facts, none};
  gpu::Source source(context);
  for (const char* name : {"frame", "images", "words", "table"}) source.pointer(name, {});
  const size_t bytes = size_of(dtype);
  source.define("Element", bytes == 1   ? "uchar"
                           : bytes == 2 ? "ushort"
                           : bytes == 4 ? "uint"
                                        : "long");
  source.define("WEIGHT_BITS", kWeightBits);
  source.define("COLOUR_BITS", kColourBits);
  source.define("GREY_WEIGHTS",
                text(kGreyWeights[0], ", ", kGreyWeights[1], ", ", kGreyWeights[2]));
  source.define("ITEMS", "count_pixels(a)");
  source.define("ITEMS_AT_ONCE", groups * threads);
  source.include("frames");
  source.include("items");
  return source.finish(groups, threads);
}

GpuPreprocessor::GpuPreprocessor(gpu::Driver& driver, const Preprocessor& preprocessor)
    : preprocessor_(preprocessor),
      session_(driver, 1),
      dispatch_(frame_kernel(driver.facts(), preprocessor.table().dtype())),
      routine_(session_.programs().build({&dispatch_.text, 1}).front()),
      table_(session_.upload(preprocessor.table().data(),
                             static_cast<int64_t>(preprocessor.table().byte_size()))) {}

GpuPreprocessor::Turn::Turn(GpuPreprocessor& owner, const RunOptions& options) : owner_(owner) {
  gpu::refuse_if_forked();
  StopSignal stop(options);
  stop.check();
  slot_ = owner.session_.slots().borrow(stop);
}

gpu::Address GpuPreprocessor::Turn::borrow(int64_t bytes) {
  return {memory_.emplace_back(slot_->workspaces.borrow(bytes)).data()};
}

gpu::Address GpuPreprocessor::Turn::preprocess(const Pixels& pixels,
                                               std::span<const Framing> framings) {
  const Preprocessor& preprocessor = owner_.preprocessor_;
  KernelBatch batch = describe_batch(preprocessor, pixels, framings);
  const std::vector<Stretch> stretches = lay_out_frame(pixels, framings, batch);
  const std::vector<int32_t> words = kernel_words(batch, preprocessor.filter(), framings);
  const auto word_bytes = static_cast<int64_t>(std::span(words).size_bytes());
  const Stretch& last = stretches.back();
  const gpu::Address frame = borrow(last.offset + (last.end - last.begin));
  const gpu::Address images =
      borrow(int64_t{batch.images} * batch.image_pitch * size_of(preprocessor.table().dtype()));
  const gpu::Address description = borrow(word_bytes);

  std::optional<gpu::Recording>& recording = owner_.recordings_[slot_->index];
  if (!recording) {
    recording = owner_.driver().record(
        {{.function = owner_.routine_.get(),
          .groups = owner_.dispatch_.groups,
          .threads = owner_.dispatch_.threads,
          .addresses = {
              {.base = 0}, {.base = 1}, {.base = 2}, {.address = {owner_.table_.get()}}}}});
  }
  gpu::Channel& channel = slot_->main;
  channel.complete([&](Team& team) {
    for (const Stretch& stretch : stretches) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): planes may lie in different allocations.
      const auto* const bytes = reinterpret_cast<const void*>(stretch.begin);
      channel.write({frame.memory, stretch.offset}, bytes, stretch.end - stretch.begin, team);
    }
    channel.write(description, words.data(), word_bytes, team);
    recording->replay(channel.queue(), std::array{frame, images, description});
  });
  return images;
}

Tensor GpuPreprocessor::Turn::fetch(gpu::Address source, DType dtype, const Shape& shape) {
  Tensor copy = owner_.outputs_.make(dtype, shape);
  gpu::Channel& channel = slot_->main;
  channel.complete([&](Team& team) {
    channel.read(copy.data(), source, static_cast<int64_t>(copy.byte_size()), team);
  });
  return copy;
}

}  // namespace dwell::vision
