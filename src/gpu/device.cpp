#include "gpu/device.h"

#include <mutex>
#include <set>

#include "gpu/bindings.h"
#include "gpu/code/extension_check.h"
#include "gpu/executable.h"
#include "gpu/fitting.h"
#include "gpu/kernels/cost.h"
#include "gpu/kernels/kernel.h"
#include "gpu/storage.h"
#include "platform/process.h"

namespace dwell::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(Driver& driver, int cpus, std::unique_ptr<Device> host)
      : session_(driver, cpus), name_(driver.name()), host_(std::move(host)) {}

  std::string isa() const override { return name_; }
  int cuda_index() const override { return session_.driver().cuda_index(); }
  std::span<const dwell::Kernel* const> kernels() const override { return kernel_list(); }
  int64_t rounds_for(std::span<const Tensor> inputs) const override {
    return feeding_rounds(inputs);
  }
  void adapt(Plan& plan) const override { adapt_storage(plan); }
  void fuse(Plan& plan) const override {
    fuse_to_fit(plan, session_.driver(), session_.programs());
  }

  CostSplit estimate(const Plan& plan, size_t step) const override {
    const Facts& facts = session_.driver().facts();
    const std::vector<Dispatch> dispatches = lower(plan.steps[step], {facts, plan});
    if (dispatches.size() != 1 || !dispatches[0].work) return {};
    return split_cost(kPrices, kCostTerms, [&](const Prices& prices) {
      return cycles_of(*dispatches[0].work, facts, prices);
    });
  }

  std::unique_ptr<Executable> compile(const Plan& plan) override {
    return make_executable(plan, session_, *host_);
  }

 private:
  /// Fusing may build kernels, which compiling then finds.
  mutable Session session_;
  std::string name_;
  std::unique_ptr<Device> host_;
};

/// The first model on a driver settles its extensions.
void settle_extensions(Driver& driver) {
  static std::mutex mutex;
  static auto& settled = *new std::set<const Driver*>;
  const std::scoped_lock lock(mutex);
  if (settled.contains(&driver)) return;
  if (!is_switched_on("DWELL_NO_EXTENSIONS")) adopt_extensions(driver);
  settled.insert(&driver);
}

}  // namespace

std::unique_ptr<Device> open_device(const std::string& name, int cpus,
                                    std::unique_ptr<Device> host) {
  Driver& driver = open_driver(name);
  settle_extensions(driver);
  return make_device(driver, cpus, std::move(host));
}

std::unique_ptr<Device> make_device(Driver& driver, int cpus, std::unique_ptr<Device> host) {
  return std::make_unique<GpuDevice>(driver, cpus, std::move(host));
}

}  // namespace dwell::gpu
