#pragma once

#include <memory>
#include <string>

#include "plan/device.h"
#include "platform/thread_count.h"

namespace dwell::cpu {

/// With 0 threads it takes the default. Throws `DeviceError` if the processor lacks `precision`.
std::unique_ptr<Device> open_device(int threads, Precision precision,
                                    Oversubscription oversubscription = Oversubscription::allowed);

/// The instruction set and the default thread count, in words.
std::string describe();

/// One thread's multiply-adds per second on registers alone, at "f32", "bf16" or "int8".
double measure_peak(const std::string& precision);

}  // namespace dwell::cpu
