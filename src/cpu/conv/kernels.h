#pragma once

#include "cpu/conv/geometry.h"
#include "cpu/stage.h"

namespace dwell::cpu {

void add_matrix_kernels(KernelList& list, const TargetSet& targets);
void add_winograd_kernels(KernelList& list, const TargetSet& targets);
void add_integer_winograd_kernels(KernelList& list, const TargetSet& targets);
void add_depthwise_kernels(KernelList& list, const TargetSet& targets);

/// For weights that a run computes. It hands them to the kernels that are listed so far.
void add_fed_kernel(KernelList& list);

/// What the convolution kernels share.
class ConvKernel : public StageKernel {
 public:
  /// In float the kernel also takes the blocked layouts whose blocks its vectors fill.
  ConvKernel(std::string_view family, Target target, DType dtype);

  std::optional<std::string> refusal(const Request& request) const final;
  Access reads(const Request& request, int input) const override;
  bool may_overwrite(const Request& request, int input) const final;
  bool takes_bfloat16(const Call& call, int input) const final;

 protected:
  /// Whether it is for this form of convolution. Most kernels are not, so this comes first.
  virtual bool serves(const Request& request) const = 0;
  /// For one that it serves, with constant weights.
  virtual std::optional<std::string> shape_refusal(const Request& /*request*/) const { return {}; }
  /// The cost of this many vector instructions for each output pixel, and of the epilogue.
  double pixel_cost(const Request& request, double instructions) const;
  /// With the reach and the weights filled in.
  static Footprint conv_footprint(const Call& call);

  Target target_;
  DType dtype_;
};

}  // namespace dwell::cpu
