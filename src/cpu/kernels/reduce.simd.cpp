#include "cpu/kernels/reduce.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/math.h"
#include "cpu/simd/runs.h"
#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

using F = V::F;
using Bytes = uint8_t __attribute__((vector_size(V::kBytes)));

/// Has the interface of `LongSum`, and keeps a NaN.
template <bool kSmallest>
class Extreme {
 public:
  DWELL_INLINE void add(F x) {
    best_ = is_nan(x) ? x : kSmallest ? V::min(x, best_) : V::max(x, best_);
  }
  DWELL_INLINE void add_stretch(F x) { add(x); }
  DWELL_INLINE F total() const { return best_; }

 private:
  F best_ = V::splat(kSmallest ? __builtin_inff() : -__builtin_inff());
};

template <class Fold>
DWELL_INLINE void fold_fibers(const Bundle bundle, float divisor = 1) {
  // Stretches overlap in time.
  constexpr int64_t kStretch = 32;
  along_run(bundle.count, [&](int64_t fiber, auto lanes) DWELL_LAMBDA {
    const auto* from = reinterpret_cast<const float*>(bundle.input.data) + fiber;
    Fold all;
    for (int64_t first = 0; first < bundle.length; first += kStretch) {
      Fold part;
      for (int64_t index = first; index < first + kStretch && index < bundle.length; ++index) {
        part.add(load_floats(advanced(from, index * bundle.input.step), lanes));
      }
      all.add_stretch(part.total());
    }
    store_floats(reinterpret_cast<float*>(bundle.output.data) + fiber,
                 divisor == 1 ? all.total() : all.total() / divisor, lanes);
  });
}

float divisor_of(const Bundle& bundle, Reduce::Kind kind) {
  return kind == Reduce::Kind::mean ? static_cast<float>(bundle.length) : 1;
}

void sum_reproducibly(const Bundle bundle, float divisor) {
  along_run(bundle.count, [&](int64_t fiber, auto lanes) DWELL_LAMBDA {
    const auto* from = reinterpret_cast<const float*>(bundle.input.data) + fiber;
    ReproducibleSumAcross sum;
    for (int64_t index = 0; index < bundle.length; ++index) {
      sum.add(load_floats(advanced(from, index * bundle.input.step), lanes));
    }
    store_floats(reinterpret_cast<float*>(bundle.output.data) + fiber, sum.total() / divisor,
                 lanes);
  });
}

void reduce(const Bundle& bundle, Reduce::Kind kind, bool reproducible) {
  if (kind == Reduce::Kind::max) return fold_fibers<Extreme<false>>(bundle);
  if (kind == Reduce::Kind::min) return fold_fibers<Extreme<true>>(bundle);
  if (reproducible && bundle.length >= kLongFiber)
    return sum_reproducibly(bundle, divisor_of(bundle, kind));
  fold_fibers<LongSum>(bundle, divisor_of(bundle, kind));
}

/// `neutral` is what changes no result.
template <class Fold>
DWELL_INLINE void fold_along(const Bundle bundle, float neutral, float divisor = 1) {
  constexpr int kTogether = 4;
  for (int64_t fiber = 0; fiber < bundle.count; ++fiber) {
    const auto* from =
        reinterpret_cast<const float*>(bundle.input.data + (fiber * bundle.input.pitch));
    Fold folds[kTogether];
    int64_t first = 0;
    for (; first + (kTogether * V::kLanes) <= bundle.length; first += kTogether * V::kLanes) {
      unroll<kTogether>(
          [&](int i) DWELL_LAMBDA { folds[i].add(V::load(from + first + (i * V::kLanes))); });
    }
    along_run(bundle.length - first, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      folds[0].add(only_first(load_floats(from + first + at, lanes), neutral, lanes));
    });
    const auto join = [](F a, F b) DWELL_LAMBDA {
      Fold both;
      both.add(a);
      both.add(b);
      return both.total();
    };
    F total =
        join(join(folds[0].total(), folds[1].total()), join(folds[2].total(), folds[3].total()));
    fold_lanes(total, join);
    *reinterpret_cast<float*>(bundle.output.data + (fiber * bundle.output.pitch)) =
        total[0] / divisor;
  }
}

void sum_along_reproducibly(const Bundle bundle, float divisor) {
  for (int64_t fiber = 0; fiber < bundle.count; ++fiber) {
    const auto* from =
        reinterpret_cast<const float*>(bundle.input.data + (fiber * bundle.input.pitch));
    ReproducibleSumAlong sum;
    along_run(bundle.length,
              [&](int64_t at, auto lanes) DWELL_LAMBDA { sum.add(load_floats(from + at, lanes)); });
    F total = sum.total();
    fold_lanes(total, [](F a, F b) DWELL_LAMBDA { return a + b; });
    *reinterpret_cast<float*>(bundle.output.data + (fiber * bundle.output.pitch)) =
        total[0] / divisor;
  }
}

void reduce_along(const Bundle& bundle, Reduce::Kind kind, bool reproducible) {
  if (kind == Reduce::Kind::max) return fold_along<Extreme<false>>(bundle, -__builtin_inff());
  if (kind == Reduce::Kind::min) return fold_along<Extreme<true>>(bundle, __builtin_inff());
  if (reproducible) return sum_along_reproducibly(bundle, divisor_of(bundle, kind));
  fold_along<LongSum>(bundle, 0, divisor_of(bundle, kind));
}

/// The index of the largest of `read(0)` up to `read(length - 1)`, in each lane.
template <class Indices, class Read>
DWELL_INLINE Indices find_largest(int64_t length, bool last_of_equals, Read read) {
  auto best = read(0);
  Indices found = {};
  Indices current = {};
  const auto scan = [&](auto beats) DWELL_LAMBDA {
    for (int64_t index = 1; index < length; ++index) {
      const auto value = read(index);
      current += 1;
      found = beats(value, best) ? current : found;
      best = value > best ? value : best;
    }
  };
  if (last_of_equals) {
    scan([](auto a, auto b) DWELL_LAMBDA { return a >= b; });
  } else {
    scan([](auto a, auto b) DWELL_LAMBDA { return a > b; });
  }
  return found;
}

DWELL_INLINE void store_indices(const Bundle& bundle, Search search, int64_t fiber, V::I indices) {
  using Wide = int64_t __attribute__((vector_size(2 * V::kBytes)));
  const auto store = [&](const auto& all) DWELL_LAMBDA {
    constexpr int64_t kEach = sizeof all / V::kLanes;
    std::byte* to = bundle.output.data + (fiber * kEach);
    if (fiber + V::kLanes <= bundle.count) {
      std::memcpy(to, &all, sizeof all);
    } else {
      std::memcpy(to, &all, (bundle.count - fiber) * kEach);
    }
  };
  search.has_wide_indices ? store(__builtin_convertvector(indices, Wide)) : store(indices);
}

template <class T>
void search_as_floats(const Bundle& given, Search search) {
  const Bundle bundle = given;
  const float sign = search.smallest ? -1 : 1;
  along_run(bundle.count, [&](int64_t fiber, auto lanes) DWELL_LAMBDA {
    const auto* from = reinterpret_cast<const T*>(bundle.input.data) + fiber;
    const auto read = [&](int64_t index) DWELL_LAMBDA {
      return load_floats(advanced(from, index * bundle.input.step), lanes) * sign;
    };
    store_indices(bundle, search, fiber,
                  find_largest<V::I>(bundle.length, search.last_of_equals, read));
  });
}

/// Keeps the indices in bytes too, if they fit.
void search_bytes(const Bundle& given, Search search) {
  if (given.length > 256) return search_as_floats<uint8_t>(given, search);
  const Bundle bundle = given;
  const int32_t flip = search.smallest ? -1 : 0;
  along_run<V::kBytes>(bundle.count, [&](int64_t first, auto count) DWELL_LAMBDA {
    const auto* from = reinterpret_cast<const uint8_t*>(bundle.input.data) + first;
    const auto read = [&](int64_t index) DWELL_LAMBDA {
      return reinterpret_cast<Bytes>(load_bytes(from + (index * bundle.input.step), count) ^ flip);
    };
    const auto found = find_largest<Bytes>(bundle.length, search.last_of_equals, read);
    for (int at = 0; at < V::kBytes && first + at < bundle.count; at += V::kLanes) {
      store_indices(bundle, search, first + at,
                    V::widen(reinterpret_cast<const uint8_t*>(&found) + at));
    }
  });
}

}  // namespace

template <>
ReduceRoutines reduce_routines<kTarget>() {
  return {reduce, reduce_along, search_as_floats<float>, search_bytes};
}

}  // namespace dwell::cpu
