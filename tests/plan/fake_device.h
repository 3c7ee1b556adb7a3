// A device whose kernels run the reference implementation through their descriptors, so that a
// plan can be executed and checked without any real kernel.
//   conv         1x1 or any other Conv, pitched, in channels-last and both blocked layouts
//   elementwise  pitched in every layout, in place; operands that broadcast are strided
//   pool         max only, dense, in channels-last, planar and blocked8
//   copy         an identity Reshape between any descriptors
//   reference    anything, dense and planar
#pragma once

#include <string>

#include "plan/planner.h"

namespace dwell::test {

class FakeDevice final : public Device {
 public:
  /// If it `fuses`, a convolution joins the next step when nothing else touches its output.
  explicit FakeDevice(bool fuses = false) : fuses_(fuses) {}

  std::string isa() const override { return "fake"; }
  std::span<const Kernel* const> kernels() const override;
  void fuse(Plan& plan) const override;
  /// Its runs fail the test if a kernel does not get the access that it asked for.
  std::unique_ptr<Executable> compile(const Plan& plan) override;

 private:
  bool fuses_;
};

}  // namespace dwell::test
