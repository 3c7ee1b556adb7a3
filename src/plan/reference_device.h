#pragma once

#include <memory>

#include "plan/device.h"

namespace dwell {

/// Runs each node's reference implementation. It shares no code with the kernels that it checks.
std::unique_ptr<Device> open_reference_device();

}  // namespace dwell
