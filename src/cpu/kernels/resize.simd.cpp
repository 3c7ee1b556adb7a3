#include "cpu/kernels/resize.h"
#include "cpu/simd/permute.h"
#include "cpu/simd/runs.h"

namespace dwell::cpu {
namespace {

/// Not fused, because bytes must round as the reference does. Their shorter form would make NaN of
/// an infinity.
template <class T, class Real, class Weight>
DWELL_INLINE Real mix(Real low, Real high, Weight weight) {
  if constexpr (sizeof(T) == 1) {
    return low + ((high - low) * weight);
  } else {
    return (low * (1.F - weight)) + (high * weight);
  }
}

/// For one contiguous channel. The sources of a vector of outputs usually fit in one vector too.
template <class T>
void stretch_plane(const T* from, int64_t width, const ColumnSamples samples, float* line) {
  for (int64_t x = 0; x < samples.count; x += V::kLanes) {
    const int32_t first = samples.low[x];
    if (samples.high[x + V::kLanes - 1] - first >= V::kLanes) {
      for (int64_t at = x; at < x + V::kLanes; ++at) {
        line[at] = mix<T, float>(from[samples.low[at]], from[samples.high[at]], samples.weight[at]);
      }
      continue;
    }
    const V::F near = width - first >= V::kLanes
                          ? load_floats(from + first, Whole{})
                          : load_floats(from + first, static_cast<int>(width - first));
    V::store(line + x, mix<T>(permute(near, V::load_bytes(samples.low + x) - first),
                              permute(near, V::load_bytes(samples.high + x) - first),
                              V::load(samples.weight + x)));
  }
}

template <class T>
void stretch(const ResizeRow& given, const ColumnSamples& samples, float* line) {
  const ResizeRow input = given;
  const auto* from = reinterpret_cast<const T*>(input.data);
  if (input.channels == 1 && input.pitch == sizeof(T)) {
    return stretch_plane(from, input.pixels, samples, line);
  }
  for (int64_t x = 0; x < samples.count; ++x, line += input.channels) {
    const T* low = advanced(from, samples.low[x] * input.pitch);
    const T* high = advanced(from, samples.high[x] * input.pitch);
    const float weight = samples.weight[x];
    along_run(input.channels, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      V::store(line + at,
               mix<T>(load_floats(low + at, lanes), load_floats(high + at, lanes), weight));
    });
  }
}

template <class T>
void blend(const float* low, const float* high, float weight, const ResizeRow& given) {
  const ResizeRow output = given;
  const bool is_flat = output.pitch == output.channels * int64_t{sizeof(T)};
  const int64_t runs = is_flat ? 1 : output.pixels;
  const int64_t length = is_flat ? output.pixels * output.channels : output.channels;
  const auto mixed = [&](int64_t at) DWELL_LAMBDA {
    return mix<T>(V::load(low + at), V::load(high + at), weight);
  };
  for (int64_t run = 0; run < runs; ++run, low += length, high += length) {
    auto* to = reinterpret_cast<T*>(output.data + (run * output.pitch));
    int64_t done = 0;
    for (; sizeof(T) == 1 && done + V::kBytes <= length; done += V::kBytes) {
      const auto part = [&](int64_t i)
                            DWELL_LAMBDA { return V::round(mixed(done + (i * V::kLanes))); };
      V::store_bytes(to + done, V::narrow(part(0), part(1), part(2), part(3), 0));
    }
    along_run(length - done, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      store_floats(to + done + at, mixed(done + at), lanes);
    });
  }
}

/// For pixels shorter than two `kMove`, unless that is a whole vector. The last move overlaps.
template <int kMove = V::kBytes>
void pick(const ResizeRow& input, const int32_t* sources, const ResizeRow& given) {
  const ResizeRow output = given;
  const int64_t last = output.channels - kMove;
  if (last < 0) {
    if constexpr (kMove > 1) pick<kMove / 2>(input, sources, output);
    return;
  }
  const std::byte* row = input.data;
  const int64_t pitch = input.pitch;
  using Move [[gnu::vector_size(kMove), gnu::aligned(1), gnu::may_alias]] = uint8_t;
  for (int64_t x = 0; x < output.pixels; ++x) {
    const std::byte* from = row + (sources[x] * pitch);
    std::byte* to = output.data + (x * output.pitch);
    const auto move = [&](int64_t at) DWELL_LAMBDA {
      *reinterpret_cast<Move*>(to + at) = *reinterpret_cast<const Move*>(from + at);
    };
    for (int64_t at = 0; at < last; at += kMove) move(at);
    move(last);
  }
}

}  // namespace

template <>
ResizeRoutines resize_routines<kTarget>() {
  return {{stretch<float>, blend<float>}, {stretch<uint8_t>, blend<uint8_t>}, pick<>};
}

}  // namespace dwell::cpu
