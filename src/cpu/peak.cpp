#include "cpu/peak.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/errors.h"
#include "cpu/device.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {

double measure_peak(const std::string& precision) {
  const TargetSet targets = TargetSet::detect();
  std::vector<PeakLoop> loops;
  if (precision == "f32") {
    targets.for_each_simd([&]<Target kTarget> { loops.push_back(f32_peak_loop<kTarget>()); });
  } else if (precision == "int8") {
    targets.for_each_dot([&]<Target kTarget> { loops.push_back(int8_peak_loop<kTarget>()); });
  } else if (precision == "bf16") {
    targets.for_each_bf16([&]<Target kTarget> { loops.push_back(bf16_peak_loop<kTarget>()); });
  }
  if (precision != "f32" && targets.has(Target::amx) && request_tile_registers()) {
    targets.for_each_tile([&]<Target kTarget> {
      loops.push_back(precision == "int8" ? int8_peak_loop<kTarget>() : bf16_peak_loop<kTarget>());
    });
  }
  require<DeviceError>(!loops.empty(), "this CPU has no multiply-add at precision ", precision);

  // The best of many short trials, as any one may be interrupted.
  constexpr int kTrials = 40;
  constexpr int64_t kRounds = 50'000;
  double peak = 0;
  for (const PeakLoop loop : loops) {
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto start = std::chrono::steady_clock::now();
      const auto multiply_adds = static_cast<double>(loop(kRounds));
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      peak = std::max(peak, multiply_adds / elapsed.count());
    }
  }
  return peak;
}

}  // namespace dwell::cpu
