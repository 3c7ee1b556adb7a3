#include "cpu/device.h"

#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "cpu/allocation.h"
#include "cpu/chain/fusion.h"
#include "cpu/executable.h"
#include "cpu/kernel.h"
#include "platform/caches.h"

namespace dwell::cpu {
namespace {

/// All of it, as an arena's tensors are not all in use at once.
constexpr int64_t kL2Bytes = 2 * kCaches.l2_bytes;

class CpuDevice final : public Device {
 public:
  CpuDevice(TargetSet targets, int threads, Oversubscription oversubscription)
      : owned_kernels_(make_kernels(targets)),
        context_(targets, threads),
        oversubscription_(oversubscription) {
    for (const auto& kernel : owned_kernels_) kernels_.push_back(kernel.get());
  }

  std::string isa() const override { return std::string(context_.targets().isa()); }
  int threads() const override { return context_.threads(); }
  std::span<const dwell::Kernel* const> kernels() const override { return kernels_; }
  std::optional<int64_t> cached_arena_bytes() const override { return threads() * kL2Bytes; }
  void fuse(Plan& plan) const override { fuse_chains(plan, threads()); }
  std::string why_apart(const Plan& plan, size_t step) const override {
    return why_unchained(plan, step, threads());
  }

  std::unique_ptr<Executable> compile(const Plan& plan) override {
    const std::scoped_lock lock(context_mutex_);
    return make_executable(plan, context_, workspaces_, oversubscription_);
  }

 private:
  KernelList owned_kernels_;
  std::vector<const dwell::Kernel*> kernels_;
  std::mutex context_mutex_;
  Context context_;
  /// The memory of runs, shared by all the plans.
  BlockPool workspaces_{allocate_pages};
  Oversubscription oversubscription_;
};

/// Work that is split for more threads than can run repeats more of it, at the seams.
int threads_to_plan_for(int asked, Oversubscription oversubscription) {
  const int threads = std::min(asked > 0 ? asked : default_thread_count(), kMaxThreads);
  return threads == 1 || oversubscription == Oversubscription::allowed
             ? threads
             : std::min(threads, usable_cpus());
}

}  // namespace

std::unique_ptr<Device> open_device(int threads, Precision precision,
                                    Oversubscription oversubscription) {
  const TargetSet targets = TargetSet::detect();
  require<DeviceError>(precision != Precision::bf16 || targets.has(Target::avx512bf16),
                       "precision bf16 needs AVX-512 BF16, which this CPU (at ", targets.isa(),
                       ") does not offer");
  return std::make_unique<CpuDevice>(targets, threads_to_plan_for(threads, oversubscription),
                                     oversubscription);
}

std::string describe() {
  const TargetSet targets = TargetSet::detect();
  const int threads = threads_to_plan_for(0, Oversubscription::avoided);
  return text(targets.isa(), targets.has(Target::avx512bf16) ? " with bf16, " : ", ", threads,
              threads == 1 ? " thread" : " threads");
}

}  // namespace dwell::cpu
