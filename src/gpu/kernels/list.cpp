#include <algorithm>
#include <memory>

#include "base/never_destroyed.h"
#include "gpu/kernels/kernel.h"
#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"

namespace dwell::gpu {
namespace {

constexpr Kernel::Entry kReference = {.name = "reference",
                                      .role = Role::host,
                                      .refusal = [](const Node&) { return Refusal(); },
                                      .is_dense = true};

std::vector<Layout> layouts_of(const Kernel::Entry& entry) {
  if (entry.is_dense) return {Layout::planar};
  return {Layout::channels_last, Layout::planar, Layout::blocked16, Layout::blocked8};
}

}  // namespace

Kernel::Kernel(const Entry& entry) : dwell::Kernel(entry.name, layouts_of(entry)), entry_(entry) {}

// Tiles are costed later, once the neighbours are known. This only ranks kernels and layouts: any
// kernel writes any layout for less than a reorder, but all read channels-last fastest.
double Kernel::cost(const Request& request) const {
  const double size = 1 + static_cast<double>(element_count(request.node.output()->shape));
  return size * (4 * entry_.rank + (request.layout == Layout::channels_last ? 0 : 0.5));
}

Access Kernel::reads(const Request& request, int input) const {
  if (entry_.role == Role::host) return Access::dense;
  const bool is_parameter = request.node.as<Conv>() != nullptr
                                ? input == Conv::kWeights || input == Conv::kBias
                                : input > 0 && request.node.as<Elementwise>() == nullptr;
  if (is_parameter) return Access::none;
  return entry_.is_dense ? Access::dense : Access::any;
}

Access Kernel::writes(const Request& /*request*/) const {
  return entry_.is_dense ? Access::dense : Access::pitched;
}

std::span<const dwell::Kernel* const> kernel_list() {
  struct List {
    std::vector<std::unique_ptr<Kernel>> owned;
    std::vector<const dwell::Kernel*> kernels;
  };
  const List& kept = never_destroyed([] {
    List list;
    for (const Kernel::Entry& entry : {kDepthwise, kMatrix, kDirect, kMean, kElementwise, kReorder,
                                       kPool, kResize, kPad, kCopy, kRows, kReference}) {
      list.kernels.push_back(list.owned.emplace_back(std::make_unique<Kernel>(entry)).get());
    }
    return list;
  });
  return kept.kernels;
}

std::vector<Dispatch> lower(const Step& step, const CodegenContext& context) {
  std::vector<FusedCall> fused_calls;
  for (const Call& call : step.calls) {
    if (!fused_calls.empty() && entry_of(call).role == Role::elementwise) {
      fused_calls.back().followers.push_back(&call);
    } else {
      fused_calls.push_back({&call});
    }
  }
  const Kernel::Entry& leader = entry_of(*std::ranges::min(fused_calls, {}, role_of).call);
  return leader.role == Role::host ? std::vector<Dispatch>() : leader.lower(fused_calls, context);
}

}  // namespace dwell::gpu
