#pragma once

#include <memory>
#include <string>

#include "dwell/model.h"
#include "passes/passes.h"
#include "plan/planner.h"

namespace dwell {

/// A device, and how to plan for it.
struct Backend {
  /// As the user named it.
  std::string name;
  std::unique_ptr<Device> device;
  PlanOptions options;
};

/// Checks the device, threads and precision of `options`, and starts the device.
Backend open_backend(const LoadOptions& options);
bool is_gpu(const Backend& backend);

PassOptions pass_options(const LoadOptions& options, const Backend& backend);

}  // namespace dwell
