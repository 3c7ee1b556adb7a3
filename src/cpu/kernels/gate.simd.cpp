#include "cpu/kernels/gate.h"
#include "cpu/simd/runs.h"

namespace dwell::cpu {
namespace {

using F = V::F;

DWELL_INLINE F decode(const uint8_t* from, Encoding encoding, Whole /*lanes*/) {
  return V::to_float(V::widen(from) - encoding.zero_point) * encoding.factor;
}
DWELL_INLINE F decode(const uint8_t* from, Encoding encoding, int lanes) {
  return V::to_float(V::widen(from, lanes) - encoding.zero_point) * encoding.factor;
}

DWELL_INLINE F decode(const float* from, Encoding /*encoding*/, auto lanes) {
  return load_floats(from, lanes);
}

/// Stores `gated(x, at)` for each x of type `T`, which is element `at` of its run.
template <class T, class Gated>
DWELL_INLINE void multiply(const Formula& formula, const Panel& given, Gated gated) {
  const Panel panel = given;
  const Stream source = panel.operands[0];
  const Encoding input = formula.operands[0];
  const Encoding output = formula.output;
  for (int64_t run = 0; run < panel.runs; ++run) {
    const auto* from = reinterpret_cast<const T*>(source.data + (run * source.pitch));
    auto* to = reinterpret_cast<uint8_t*>(panel.output + (run * panel.output_pitch));
    const auto scaled = [&](int64_t at, auto lanes) DWELL_LAMBDA {
      return V::min(V::splat(256.F), gated(decode(from + at, input, lanes), at) * output.factor);
    };
    const int64_t whole = panel.length / V::kBytes * V::kBytes;
    for (int64_t at = 0; at < whole; at += V::kBytes) {
      const auto part = [&](int64_t index) DWELL_LAMBDA {
        return V::round(scaled(at + (index * V::kLanes), Whole{}));
      };
      V::store_bytes(to + at, V::narrow(part(0), part(1), part(2), part(3), output.zero_point));
    }
    along_run(panel.length - whole, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      store_floats(to + whole + at, scaled(whole + at, lanes), lanes, output.zero_point);
    });
  }
}

void gate(const Formula& formula, const Panel& panel) {
  alignas(F) float factors[2][kLongestGate];
  for (int64_t step = 0; step < formula.step_count; ++step) {
    const std::byte* stored = panel.operands[step + 1].data;
    const Encoding encoding = formula.operands[step + 1];
    along_run(panel.length, [&](int64_t at, auto lanes) DWELL_LAMBDA {
      V::store(factors[step] + at,
               encoding.is_bytes
                   ? decode(reinterpret_cast<const uint8_t*>(stored) + at, encoding, lanes)
                   : decode(reinterpret_cast<const float*>(stored) + at, encoding, lanes));
    });
  }
  const auto once = [&](F x, int64_t at) DWELL_LAMBDA { return x * V::load(factors[0] + at); };
  if (formula.step_count == 2) {
    multiply<float>(formula, panel, [&](F x, int64_t at) DWELL_LAMBDA {
      return once(x, at) * V::load(factors[1] + at);
    });
  } else if (!formula.operands[0].is_bytes) {
    multiply<float>(formula, panel, once);
  } else if (formula.steps[0].function == Function::mul) {
    multiply<uint8_t>(formula, panel, once);
  } else {
    multiply<uint8_t>(formula, panel,
                      [&](F x, int64_t at) DWELL_LAMBDA { return x < 0 ? once(x, at) : x; });
  }
}

}  // namespace

template <>
FormulaRoutine gate_routine<kTarget>() {
  return gate;
}

}  // namespace dwell::cpu
