#include "cpu/kernels/mean.h"

#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

/// Has the interface of `LongSum`.
class IntegerSum {
 public:
  DWELL_INLINE void add(V::I term) { total_ += term; }
  DWELL_INLINE V::I total() const { return total_; }

 private:
  V::I total_ = {};
};

/// Calls `store(channel, sum, count)` for each vector of channels. `load(address, count)` reads
/// elements of `kBytes` bytes.
template <class Sum, int kBytes, class Load, class Store>
DWELL_INLINE void sum_run(const PixelRun& run, Load load, Store store) {
  const auto sum_vector = [&](int channel, int count) DWELL_LAMBDA {
    const std::byte* from = run.data + (channel * kBytes);
    Sum sum;
    int64_t left = run.pixels;
    for (; left >= 2; left -= 2, from += 2 * run.pitch) {
      sum.add(load(from, count) + load(from + run.pitch, count));
    }
    if (left == 1) sum.add(load(from, count));
    store(channel, sum.total(), count);
  };
  int channel = 0;
  for (; channel + V::kLanes <= run.channels; channel += V::kLanes) sum_vector(channel, V::kLanes);
  if (channel < run.channels) sum_vector(channel, run.channels - channel);
}

DWELL_INLINE V::I load_lanes(const std::byte* from, int count) {
  return count == V::kLanes ? V::load_bytes(from) : V::load_bytes(from, count * 4);
}

DWELL_INLINE void store_lanes(void* to, int channel, V::I value, int count) {
  int32_t* address = static_cast<int32_t*>(to) + channel;
  count == V::kLanes ? V::store_bytes(address, value) : V::store_bytes(address, value, count * 4);
}

DWELL_INLINE void finish_floats(const PixelRun& run, float pixels, void* means) {
  sum_run<LongSum, 4>(
      run,
      [](const std::byte* from, int count)
          DWELL_LAMBDA { return V::as_floats(load_lanes(from, count)); },
      [=](int channel, V::F sum, int count)
          DWELL_LAMBDA { store_lanes(means, channel, V::as_integers(sum / pixels), count); });
}

void sum_floats(const PixelRun& run, void* sums) { finish_floats(run, 1, sums); }

void sum_bytes(const PixelRun& run, void* sums) {
  sum_run<IntegerSum, 1>(
      run,
      [](const std::byte* from, int count) DWELL_LAMBDA {
        const auto* bytes = reinterpret_cast<const uint8_t*>(from);
        return count == V::kLanes ? V::widen(bytes) : V::widen(bytes, count);
      },
      [=](int channel, V::I sum, int count)
          DWELL_LAMBDA { store_lanes(sums, channel, sum, count); });
}

void finish_bytes(const PixelRun& run, int32_t offset, float scale, int zero_point, void* means) {
  sum_run<IntegerSum, 4>(
      run, [](const std::byte* from, int count) DWELL_LAMBDA { return load_lanes(from, count); },
      [=](int channel, V::I sum, int count) DWELL_LAMBDA {
        const V::I mean = V::round(V::min(V::to_float(sum - offset) * scale, V::splat(256.F)));
        V::store_bytes(static_cast<uint8_t*>(means) + channel,
                       V::narrow(mean, mean, mean, mean, zero_point), count);
      });
}

}  // namespace

template <>
MeanRoutines mean_routines<kTarget>() {
  return {sum_floats, sum_bytes, finish_floats, finish_bytes};
}

}  // namespace dwell::cpu
