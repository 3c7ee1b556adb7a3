#include "gpu/device.h"

#include "gpu/executable.h"
#include "gpu/fusion.h"
#include "gpu/kernels/kernel.h"
#include "gpu/storage.h"

namespace dwell::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(Driver& driver, int cpus) : session_(driver, cpus), name_(driver.name()) {}

  std::string isa() const override { return name_; }
  int threads() const override { return 1; }
  int cuda_index() const override { return session_.driver().cuda_index(); }
  std::span<const dwell::Kernel* const> kernels() const override { return kernel_list(); }
  void adapt(Plan& plan) const override { adapt_storage(plan); }
  void fuse(Plan& plan) const override { fuse_steps(plan, session_.driver().facts()); }

  std::unique_ptr<Executable> compile(const Plan& plan) override {
    return make_executable(plan, session_);
  }

 private:
  Session session_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Device> open_device(const std::string& name, int cpus) {
  return std::make_unique<GpuDevice>(open_driver(name), cpus);
}

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices;
  for (const char* family : {"cuda", "opencl"}) {
    for (int index = 0;; ++index) {
      const std::string name = text(family, ":", index);
      try {
        devices.push_back({name, open_driver(name).name()});
      } catch (const DeviceError&) {
        break;
      }
    }
  }
  return devices;
}

}  // namespace dwell::gpu
