#include "cpu/kernels/cell.h"
#include "cpu/simd/math.h"
#include "cpu/simd/runs.h"

namespace dwell::cpu {
namespace {

template <class M>
void finish_lstm(const float* gates, const float* projections, int64_t units, float* memory,
                 float* hidden) {
  along_run(units, [&](int64_t at, auto lanes) DWELL_LAMBDA {
    const auto gate = [&](int index) DWELL_LAMBDA {
      const int64_t place = (index * units) + at;
      return load_floats(gates + place, lanes) + load_floats(projections + place, lanes);
    };
    const V::F next = load_floats(memory + at, lanes) * M::sigmoid(gate(2)) +
                      M::tanh(gate(3)) * M::sigmoid(gate(0));
    store_floats(memory + at, next, lanes);
    store_floats(hidden + at, M::tanh(next) * M::sigmoid(gate(1)), lanes);
  });
}

}  // namespace

template <>
LstmRoutine lstm_routine<kTarget>() {
  return [](const float* gates, const float* projections, int64_t units, float* memory,
            float* hidden, bool reproducible) {
    (reproducible ? finish_lstm<Math<true>> : finish_lstm<Math<false>>)(gates, projections, units,
                                                                        memory, hidden);
  };
}

}  // namespace dwell::cpu
