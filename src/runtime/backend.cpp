#include "runtime/backend.h"

#include <charconv>

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "cpu/device.h"
#include "gpu/device.h"
#include "gpu/drivers/survey.h"
#include "plan/reference_device.h"
#include "platform/process.h"
#include "platform/thread_count.h"

namespace dwell {
namespace {

Precision parse_precision(const std::string& name) {
  if (name == "f32") return Precision::f32;
  if (name == "bf16") return Precision::bf16;
  if (name == "f16") return Precision::f16;
  fail<InputError>("unknown precision '", name, "'; expected 'f32', 'f16' or 'bf16'");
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

std::optional<int> last_pass() {
  const std::string digits = environment("DWELL_STOP_AFTER_PASS");
  if (digits.empty()) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  require<InputError>(error == std::errc() && *end == '\0', "DWELL_STOP_AFTER_PASS is '", digits,
                      "'; expected the number of a pass");
  return number;
}

bool names_gpu(const std::string& device) {
  const std::string family = device.substr(0, device.find(':'));
  return family == "opencl" || family == "cuda";
}

}  // namespace

Backend open_backend(const LoadOptions& options) {
  require<InputError>(options.threads >= 0, "threads must not be negative, but is ",
                      options.threads);
  const Precision precision = parse_precision(options.precision);
  const auto oversubscription =
      is_switched_on("DWELL_OVERSUBSCRIBE") ? Oversubscription::allowed : Oversubscription::avoided;
  if (names_gpu(options.device)) {
    require<DeviceError>(precision != Precision::bf16,
                         "precision 'bf16' is for the CPU; a GPU takes 'f32' or 'f16'");
    return {options.device,
            gpu::open_device(options.device, usable_cpus(),
                             cpu::open_device(options.threads, Precision::f32, oversubscription)),
            plan_options(precision)};
  }
  require<DeviceError>(precision != Precision::f16,
                       "precision 'f16' needs a GPU; the CPU takes 'f32' or 'bf16'");
  if (options.device == "cpu") {
    return {"cpu", cpu::open_device(options.threads, precision, oversubscription),
            plan_options(precision)};
  }
  if (options.device == "reference") {
    require<DeviceError>(precision == Precision::f32,
                         "the reference device computes only in 'f32'");
    return {"reference", open_reference_device()};
  }
  fail<DeviceError>("unknown device '", options.device,
                    "'; expected 'cpu', 'reference', 'opencl' or 'cuda'");
}

bool is_gpu(const Backend& backend) { return names_gpu(backend.name); }

PassOptions pass_options(const LoadOptions& options, const Backend& backend) {
  return {.outputs = options.outputs,
          .optimize = !backend.device->interprets(),
          .dump_folder = options.dump_passes,
          .stop_after = last_pass()};
}

std::vector<DeviceInfo> devices() {
  return report_out_of_memory([] {
    std::vector<DeviceInfo> list = gpu::survey_devices().usable;
    list.insert(list.begin(), {{"cpu", cpu::describe()},
                               {"reference", "plain loops over the unoptimized graph"}});
    return list;
  });
}

}  // namespace dwell
