#include "cpu/kernels/elementwise.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/math.h"

namespace dwell::cpu {
namespace {

using F = V::F;

/// Leaves room for as many operands, and for what a step needs.
constexpr int kVectors = V::kRegisters / 4;
constexpr int kBlockLength = kVectors * V::kLanes;

struct Block {
  F vectors[kVectors];
};

/// Where a block lies in its panel: along one run, or across several with a vector from each.
struct Place {
  int64_t run;
  int64_t element;
  bool is_across;
  // Only for a partial block.
  int vectors = kVectors;
  int lanes = V::kLanes;
  int last_lanes = V::kLanes;

  int lanes_of(int vector) const { return vector == vectors - 1 ? last_lanes : lanes; }
};

template <class Body>
DWELL_INLINE void for_each_vector(Body body) {
  unroll<kVectors>([&](int index) DWELL_LAMBDA { body(index); });
}

template <bool kWhole>
DWELL_INLINE void load(const Stream& stream, const Encoding& encoding, const Place& place,
                       Block& block) {
  const std::byte* start = stream.data + (place.run * stream.pitch) + (place.element * stream.step);
  const int64_t stride = place.is_across ? stream.pitch : stream.step * V::kLanes;
  const auto fill = [&]<class T>(T, auto read) DWELL_LAMBDA {
    if (stride == 0) {
      const F same = read(reinterpret_cast<const T*>(start), place.lanes);
      for_each_vector([&](int i) DWELL_LAMBDA { block.vectors[i] = same; });
      return;
    }
    for_each_vector([&](int i) DWELL_LAMBDA {
      block.vectors[i] =
          kWhole || i < place.vectors
              ? read(reinterpret_cast<const T*>(start + (i * stride)), place.lanes_of(i))
              : F{};
    });
  };
  const auto decode = [&](V::I stored) DWELL_LAMBDA {
    return V::to_float(stored - encoding.zero_point) * encoding.factor;
  };
  if (stream.step == sizeof(float)) {
    fill(float{}, [](const float* from, int lanes)
                      DWELL_LAMBDA { return kWhole ? V::load(from) : V::load(from, lanes); });
  } else if (stream.step == 1) {
    fill(uint8_t{}, [&](const uint8_t* from, int lanes) DWELL_LAMBDA {
      return decode(kWhole ? V::widen(from) : V::widen(from, lanes));
    });
  } else if (encoding.is_bytes) {
    fill(uint8_t{},
         [&](const uint8_t* from, int) DWELL_LAMBDA { return decode(V::splat(int32_t{*from})); });
  } else {
    fill(float{}, [](const float* from, int) DWELL_LAMBDA { return V::splat(*from); });
  }
}

template <bool kWhole>
DWELL_INLINE void store(const Panel& panel, const Encoding encoding, const Place& place,
                        Block& block) {
  const int64_t step = encoding.is_bytes ? 1 : sizeof(float);
  std::byte* start = panel.output + (place.run * panel.output_pitch) + (place.element * step);
  const int64_t stride = place.is_across ? panel.output_pitch : step * V::kLanes;
  if (!encoding.is_bytes) {
    for_each_vector([&](int i) DWELL_LAMBDA {
      auto* to = reinterpret_cast<float*>(start + (i * stride));
      if constexpr (kWhole) {
        V::store(to, block.vectors[i]);
      } else if (i < place.vectors) {
        V::store(to, block.vectors[i], place.lanes_of(i));
      }
    });
    return;
  }
  if (encoding.divisor != 1) {
    for_each_vector([&](int i) DWELL_LAMBDA { block.vectors[i] /= encoding.divisor; });
  }
  // Rounding makes a NaN or an overflow very negative, which is right for all but a large value.
  const auto rounded = [&](int i) DWELL_LAMBDA {
    return V::round(V::min(V::splat(256.F), block.vectors[i] * encoding.factor));
  };
  if constexpr (kWhole) {
    unroll<kVectors / 4>([&](int group) DWELL_LAMBDA {
      const int i = group * 4;
      const V::I bytes = V::narrow(rounded(i), rounded(i + 1), rounded(i + 2), rounded(i + 3),
                                   encoding.zero_point);
      if (stride == V::kLanes) return V::store_bytes(start + (i * stride), bytes);
      unroll<4>([&](int part) DWELL_LAMBDA {
        std::memcpy(start + ((i + part) * stride),
                    reinterpret_cast<const std::byte*>(&bytes) + (part * V::kLanes), V::kLanes);
      });
    });
  } else {
    for_each_vector([&](int i) DWELL_LAMBDA {
      if (i >= place.vectors) return;
      const V::I value = rounded(i);
      V::store_bytes(start + (i * stride),
                     V::narrow(value, value, value, value, encoding.zero_point), place.lanes_of(i));
    });
  }
}

DWELL_INLINE bool are_all(F values, float number) {
  V::I others = values != number;
  fold_lanes(others, [](V::I a, V::I b) DWELL_LAMBDA { return a | b; });
  return others[0] == 0;
}

/// The steps that are too seldom used to be worth unrolling. They work on a block in memory.
template <bool kReproducible>
[[gnu::noinline]] void apply_rare(Function function, Block& block, const Block& operand) {
  using M = Math<kReproducible>;
  for (int i = 0; i < kVectors; ++i) {
    F& x = block.vectors[i];
    const auto each_lane = [&](auto scalar) DWELL_LAMBDA {
      for (int lane = 0; lane < V::kLanes; ++lane) x[lane] = scalar(x[lane], lane);
    };
    switch (function) {
      case Function::exp: x = M::exp(x); break;
      case Function::expm1: x = M::expm1(x); break;
      case Function::softplus: x = M::softplus(x); break;
      case Function::tanh: x = M::tanh(x); break;
      case Function::erf: x = M::erf(x); break;
      case Function::gelu_tanh: x *= M::sigmoid(x * (x * x * 0.071354816F + 1.5957691F)); break;
      case Function::abs: x = abs(x); break;
      case Function::log: x = M::log(x); break;
      case Function::sqrt: each_lane([](float a, int) { return __builtin_sqrtf(a); }); break;
      case Function::floor: each_lane([](float a, int) { return __builtin_floorf(a); }); break;
      case Function::ceil: each_lane([](float a, int) { return __builtin_ceilf(a); }); break;
      default:
        if (are_all(operand.vectors[i], 2)) {
          x *= x;
        } else if (are_all(operand.vectors[i], 3)) {
          x *= x * x;
        } else if (kReproducible) {
          // C libraries differ in the last bit of a float.
          each_lane([&](float a, int lane) {
            return static_cast<float>(__builtin_pow(a, operand.vectors[i][lane]));
          });
        } else {
          each_lane([&](float a, int lane) { return __builtin_powf(a, operand.vectors[i][lane]); });
        }
    }
  }
}

/// Hands `apply_rare` copies, so that the blocks themselves can stay in registers.
DWELL_INLINE void apply_in_memory(Function function, bool reproducible, Block& x, const Block& y) {
  Block result;
  Block operand;
  for_each_vector([&](int i) DWELL_LAMBDA {
    result.vectors[i] = x.vectors[i];
    operand.vectors[i] = y.vectors[i];
  });
  (reproducible ? apply_rare<true> : apply_rare<false>)(function, result, operand);
  for_each_vector([&](int i) DWELL_LAMBDA { x.vectors[i] = result.vectors[i]; });
}

DWELL_INLINE void apply_unary(const Formula& formula, const Instruction& step, Block& block) {
  const auto each = [&](auto function) DWELL_LAMBDA {
    for_each_vector([&](int i) DWELL_LAMBDA { block.vectors[i] = function(block.vectors[i]); });
  };
  const auto each_by = [&](auto function) DWELL_LAMBDA {
    if (formula.reproducible)
      return each([&](F x) DWELL_LAMBDA { return function(Math<true>{}, x); });
    each([&](F x) DWELL_LAMBDA { return function(Math<false>{}, x); });
  };
  const F alpha = V::splat(step.alpha);
  const F beta = V::splat(step.beta);
  switch (step.function) {
    case Function::clamp: return each([&](F x) DWELL_LAMBDA { return V::clamp(x, alpha, beta); });
    case Function::affine: return each([&](F x) DWELL_LAMBDA { return x * alpha + beta; });
    case Function::leaky_relu: return each([&](F x) DWELL_LAMBDA { return x < 0 ? x * alpha : x; });
    case Function::hard_sigmoid:
      return each([&](F x) DWELL_LAMBDA { return V::clamp(x * alpha + beta, F{}, V::splat(1.F)); });
    case Function::hard_swish: return each([](F x) DWELL_LAMBDA { return V::hard_swish(x); });
    case Function::round: return each([](F x) DWELL_LAMBDA { return nearest_whole(x); });
    case Function::sigmoid:
      return each_by([]<class M>(M, F x) DWELL_LAMBDA { return M::sigmoid(x); });
    case Function::silu: return each_by([]<class M>(M, F x) DWELL_LAMBDA { return M::silu(x); });
    case Function::gelu: return each_by([]<class M>(M, F x) DWELL_LAMBDA { return M::gelu(x); });
    default: return apply_in_memory(step.function, formula.reproducible, block, block);
  }
}

DWELL_INLINE void apply_binary(const Formula& formula, const Instruction& step, Block& block,
                               Block& operand) {
  const auto each = [&](auto function) DWELL_LAMBDA {
    for_each_vector([&](int i) DWELL_LAMBDA {
      block.vectors[i] = function(block.vectors[i], operand.vectors[i]);
    });
  };
  if (step.function == Function::add) return each([](F x, F y) DWELL_LAMBDA { return x + y; });
  if (step.function == Function::mul) return each([](F x, F y) DWELL_LAMBDA { return x * y; });
  if (step.swapped) {
    for_each_vector([&](int i) DWELL_LAMBDA { std::swap(block.vectors[i], operand.vectors[i]); });
  }
  switch (step.function) {
    case Function::sub: return each([](F x, F y) DWELL_LAMBDA { return x - y; });
    case Function::div: return each([](F x, F y) DWELL_LAMBDA { return x / y; });
    case Function::min:
      return each([](F x, F y) DWELL_LAMBDA { return is_nan(y) ? y : V::min(y, x); });
    case Function::max:
      return each([](F x, F y) DWELL_LAMBDA { return is_nan(y) ? y : V::max(y, x); });
    case Function::prelu: return each([](F x, F y) DWELL_LAMBDA { return x < 0 ? x * y : x; });
    default: return apply_in_memory(step.function, formula.reproducible, block, operand);
  }
}

/// Computes the blocks from `place` up to element `end` of the same runs.
template <bool kWhole>
[[gnu::noinline]] void compute(const Formula& formula, const Panel& panel, Place place,
                               int64_t end) {
  for (; place.element < end; place.element += place.is_across ? V::kLanes : kBlockLength) {
    const Stream* stream = panel.operands;
    const Encoding* encoding = formula.operands;
    Block block;
    load<kWhole>(*stream, *encoding, place, block);
    for (int64_t index = 0; index < formula.step_count; ++index) {
      const Instruction& step = formula.steps[index];
      if (is_binary(step.function)) {
        Block operand;
        load<kWhole>(*++stream, *++encoding, place, operand);
        apply_binary(formula, step, block, operand);
      } else {
        apply_unary(formula, step, block);
      }
    }
    store<kWhole>(panel, formula.output, place, block);
  }
}

/// The ends of some runs, from element `first` on, in whichever direction takes fewer blocks.
void compute_ends(const Formula& formula, const Panel& panel, int64_t run, int runs,
                  int64_t first) {
  const auto rest = static_cast<int>(panel.length - first);
  const int vectors = (rest + V::kLanes - 1) / V::kLanes;
  if (runs < vectors) {
    const int last_lanes = rest - ((vectors - 1) * V::kLanes);
    for (int index = 0; index < runs; ++index) {
      compute<false>(formula, panel, {run + index, first, false, vectors, V::kLanes, last_lanes},
                     panel.length);
    }
    return;
  }
  const int odd = rest % V::kLanes;
  const int64_t whole = panel.length - odd;
  if (runs == kVectors) {
    compute<true>(formula, panel, {run, first, true}, whole);
  } else {
    compute<false>(formula, panel, {run, first, true, runs}, whole);
  }
  if (odd > 0) compute<false>(formula, panel, {run, whole, true, runs, odd, odd}, panel.length);
}

void compute_panel(const Formula& formula, const Panel& panel) {
  const int64_t along = panel.length / kBlockLength * kBlockLength;
  for (int64_t run = 0; run < panel.runs; run += kVectors) {
    const int runs = panel.runs - run < kVectors ? static_cast<int>(panel.runs - run) : kVectors;
    for (int index = 0; along > 0 && index < runs; ++index) {
      compute<true>(formula, panel, {run + index, 0, false}, along);
    }
    if (along < panel.length) compute_ends(formula, panel, run, runs, along);
  }
}

}  // namespace

template <>
FormulaRoutine formula_routine<kTarget>() {
  return compute_panel;
}

}  // namespace dwell::cpu
