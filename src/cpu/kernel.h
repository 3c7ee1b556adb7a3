#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/context.h"
#include "cpu/target.h"
#include "cpu/task.h"
#include "plan/kernel.h"
#include "plan/plan.h"

namespace dwell::cpu {

class Kernel : public dwell::Kernel {
 public:
  using dwell::Kernel::Kernel;
  virtual std::unique_ptr<Task> prepare(const Call& call, Context& context) const = 0;

  static constexpr int kOutput = -1;
  /// Whether a float input, or the output, may be stored in bfloat16.
  virtual bool takes_bfloat16(const Call& /*call*/, int /*input*/) const { return false; }
  /// Whether its one input and its output may both be, with the same result once that is rounded.
  virtual bool commutes_with_rounding(const Call& /*call*/) const { return false; }
};

/// Why a kernel with an order of operations of its own refuses a reproducible node.
inline constexpr const char* kOtherBits = "other instruction sets would give other bits";

using KernelList = std::vector<std::unique_ptr<const Kernel>>;

/// Every kernel that these targets run. The reference kernel is last.
KernelList make_kernels(const TargetSet& targets);

/// "family.target", such as "pointwise_f32.avx2".
inline std::string kernel_name(std::string_view family, Target target) {
  return std::string(family) + "." + std::string(facts_of(target).name);
}

}  // namespace dwell::cpu
