#include <cstdlib>

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "cpu/device.h"
#include "gpu/device.h"
#include "platform/thread_count.h"
#include "runtime/engine.h"

namespace dwell {
namespace {

Precision parse_precision(const std::string& name) {
  if (name == "f32") return Precision::f32;
  if (name == "bf16") return Precision::bf16;
  if (name == "f16") return Precision::f16;
  fail<InputError>("unknown precision '", name, "'; expected 'f32', 'f16' or 'bf16'");
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_switched_on(const char* name) {
  const std::string value = environment(name);
  return !value.empty() && value != "0";
}

std::optional<Layout> forced_layout() {
  const std::string name = environment("DWELL_FORCE_LAYOUT");
  if (name.empty()) return std::nullopt;
  for (const Layout layout :
       {Layout::planar, Layout::channels_last, Layout::blocked8, Layout::blocked16}) {
    if (name == name_of(layout)) return layout;
  }
  fail<InputError>("DWELL_FORCE_LAYOUT is '", name,
                   "'; expected 'planar', 'channels_last', 'blocked8' or 'blocked16'");
}

/// With the switches that the environment offers for debugging.
PlanOptions plan_options(Precision precision) {
  return {.precision = precision,
          .force_kernel = environment("DWELL_FORCE_KERNEL"),
          .force_layout = forced_layout(),
          .fuse = !is_switched_on("DWELL_NO_FUSION")};
}

}  // namespace

std::unique_ptr<Engine> open_engine(const LoadOptions& options) {
  require<InputError>(options.threads >= 0, "threads must not be negative, but is ",
                      options.threads);
  const Precision precision = parse_precision(options.precision);
  const std::string family = options.device.substr(0, options.device.find(':'));
  if (family == "opencl" || family == "cuda") {
    require<DeviceError>(precision != Precision::bf16,
                         "precision 'bf16' is for the CPU; a GPU takes 'f32' or 'f16'");
    return planning_engine(options.device, gpu::open_device(options.device, usable_cpus()),
                           plan_options(precision));
  }
  require<DeviceError>(precision != Precision::f16,
                       "precision 'f16' needs a GPU; the CPU takes 'f32' or 'bf16'");
  if (options.device == "cpu") {
    const auto oversubscription = is_switched_on("DWELL_OVERSUBSCRIBE") ? Oversubscription::allowed
                                                                        : Oversubscription::avoided;
    return planning_engine("cpu", cpu::open_device(options.threads, precision, oversubscription),
                           plan_options(precision));
  }
  if (options.device == "reference") {
    require<DeviceError>(precision == Precision::f32,
                         "the reference device computes only in 'f32'");
    return reference_engine();
  }
  fail<DeviceError>("unknown device '", options.device,
                    "'; expected 'cpu', 'reference', 'opencl' or 'cuda'");
}

std::vector<DeviceInfo> devices() {
  return report_out_of_memory([] {
    std::vector<DeviceInfo> list = gpu::list_devices();
    list.insert(list.begin(), {{"cpu", cpu::describe()},
                               {"reference", "plain loops over the unoptimized graph"}});
    return list;
  });
}

}  // namespace dwell
