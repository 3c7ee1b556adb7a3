#include "cpu/kernels/softmax.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/math.h"
#include "cpu/simd/permute.h"
#include "cpu/simd/sum.h"

namespace dwell::cpu {
namespace {

using F = V::F;

constexpr float kLowest = -__builtin_inff();

template <bool kReproducible, class Sum>
struct FloatForm {
  bool logarithm;
};

/// The three passes over some fibers. `sweep(body)` calls `body(from, to, lanes)` for each vector,
/// `own(x, other, lanes)` puts `other` in the lanes outside the fibers, and `total(x, fold)` joins
/// in place the lanes that belong to one fiber.
template <bool kReproducible, class Sum, class Sweep, class Own, class Total>
DWELL_INLINE void normalize(FloatForm<kReproducible, Sum> form, Sweep sweep, Own own, Total total) {
  const bool logarithm = form.logarithm;
  F largest = V::splat(kLowest);
  sweep([&](const float* from, float* /*to*/, auto lanes) DWELL_LAMBDA {
    largest = V::max(own(load_floats(from, lanes), kLowest, lanes), largest);
  });
  total(largest, [](F a, F b) DWELL_LAMBDA { return a > b ? a : b; });

  // The powers are scaled up, so that only the last product can be subnormal.
  constexpr int kShift = 24;
  Sum powers;
  sweep([&](const float* from, float* to, auto lanes) DWELL_LAMBDA {
    const F shifted = own(load_floats(from, lanes), kLowest, lanes) - largest;
    const F power = Math<kReproducible>::template exp2<kShift>(shifted * kLog2OfE);
    powers.add(power);
    store_floats(to, logarithm ? shifted : power, lanes);
  });
  F sum = powers.total();
  total(sum, [](F a, F b) DWELL_LAMBDA { return a + b; });

  F factor = 1.F / sum;
  F offset = {};
  if (logarithm) {
    factor = V::splat(1.F);
    sum *= 1.F / (1 << kShift);
    if constexpr (kReproducible) {
      offset = -Math<true>::log(sum);
    } else {
      for (int lane = 0; lane < V::kLanes; ++lane) offset[lane] = -__builtin_logf(sum[lane]);
    }
  }
  // The product or the sum is exact, so it does not matter whether the target fuses them.
  sweep([&](const float* /*from*/, float* to, auto lanes) DWELL_LAMBDA {
    store_floats(to, V::fma(load_floats(to, lanes), factor, offset), lanes);
  });
}

/// The same passes in 8 bits.
template <class Sweep, class Own, class Total>
DWELL_INLINE void normalize(const ByteSoftmax softmax, Sweep sweep, Own own, Total total) {
  using Sums = double __attribute__((vector_size(2 * V::kBytes)));
  // Looking up is the slow part, so the first weights are kept for the last pass.
  constexpr int kKept = 64;
  V::I kept[kKept];

  F largest = {};
  sweep([&](const uint8_t* from, uint8_t* /*to*/, auto lanes)
            DWELL_LAMBDA { largest = V::max(load_floats(from, lanes), largest); });
  total(largest, [](F a, F b) DWELL_LAMBDA { return a > b ? a : b; });
  const auto weights_at = [&](const uint8_t* from, auto lanes) DWELL_LAMBDA {
    return gather_by_byte(softmax.weights, V::round(largest - load_floats(from, lanes)));
  };

  Sums sum = {};
  int64_t count = 0;
  sweep([&](const uint8_t* from, uint8_t* /*to*/, auto lanes) DWELL_LAMBDA {
    const V::I weights = own(weights_at(from, lanes), 0, lanes);
    if (count < kKept) kept[count++] = weights;
    sum += __builtin_convertvector(weights, Sums);
  });
  total(sum, [](double a, double b) { return a + b; });

  const F scale = 1.F / (__builtin_convertvector(sum, F) * softmax.output_scale);
  int64_t next = 0;
  sweep([&](const uint8_t* from, uint8_t* to, auto lanes) DWELL_LAMBDA {
    const V::I weights = next < count ? kept[next++] : weights_at(from, lanes);
    const F steps = V::min(V::to_float(weights) * scale, V::splat(255.F));
    store_floats(to, steps, lanes, softmax.zero_point);
  });
}

template <class T, class Parameters>
void across(const Bundle& given, Parameters parameters) {
  const Bundle bundle = given;
  along_run(bundle.count, [&](int64_t fiber, auto lanes) DWELL_LAMBDA {
    const auto* from = reinterpret_cast<const T*>(bundle.input.data) + fiber;
    auto* to = reinterpret_cast<T*>(bundle.output.data) + fiber;
    const auto sweep = [&](auto body) DWELL_LAMBDA {
      for (int64_t index = 0; index < bundle.length; ++index) {
        body(advanced(from, index * bundle.input.step), advanced(to, index * bundle.output.step),
             lanes);
      }
    };
    const auto own = [](auto x, auto /*other*/, auto /*lanes*/) DWELL_LAMBDA { return x; };
    normalize(parameters, sweep, own, [](auto& /*x*/, auto /*fold*/) DWELL_LAMBDA {});
  });
}

template <class T, class Parameters>
void along(const Bundle& given, Parameters parameters) {
  const Bundle bundle = given;
  const auto own = [](auto x, auto other, auto lanes)
                       DWELL_LAMBDA { return only_first(x, other, lanes); };
  const auto total = []<class Vector>(Vector& x, auto fold) DWELL_LAMBDA {
    if constexpr (std::is_same_v<Vector, F>) {
      fold_lanes(x, fold);
    } else {
      // A vector of doubles is wider than a register.
      double parts[4];
      unroll<4>([&](int part) DWELL_LAMBDA { parts[part] = x[part]; });
      unroll<V::kLanes - 4>(
          [&](int lane) DWELL_LAMBDA { parts[lane % 4] = fold(parts[lane % 4], x[lane + 4]); });
      const double result = fold(fold(parts[0], parts[1]), fold(parts[2], parts[3]));
      x = result - Vector{};
    }
  };
  for (int64_t fiber = 0; fiber < bundle.count; ++fiber) {
    const auto* from = reinterpret_cast<const T*>(bundle.input.data + (fiber * bundle.input.pitch));
    auto* to = reinterpret_cast<T*>(bundle.output.data + (fiber * bundle.output.pitch));
    const auto sweep = [&](auto body) DWELL_LAMBDA {
      along_run(bundle.length,
                [&](int64_t at, auto lanes) DWELL_LAMBDA { body(from + at, to + at, lanes); });
    };
    normalize(parameters, sweep, own, total);
  }
}

void floats_across(const Bundle& bundle, FloatSoftmax softmax) {
  if (!softmax.reproducible)
    return across<float>(bundle, FloatForm<false, LongSum>{softmax.logarithm});
  if (bundle.length < kLongFiber)
    return across<float>(bundle, FloatForm<true, LongSum>{softmax.logarithm});
  across<float>(bundle, FloatForm<true, ReproducibleSumAcross>{softmax.logarithm});
}

void floats_along(const Bundle& bundle, FloatSoftmax softmax) {
  if (!softmax.reproducible)
    return along<float>(bundle, FloatForm<false, LongSum>{softmax.logarithm});
  along<float>(bundle, FloatForm<true, ReproducibleSumAlong>{softmax.logarithm});
}

}  // namespace

template <>
SoftmaxRoutines softmax_routines<kTarget>() {
  return {floats_across, floats_along, across<uint8_t>, along<uint8_t>};
}

}  // namespace dwell::cpu
