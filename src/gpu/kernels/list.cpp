#include <algorithm>
#include <memory>

#include "base/never_destroyed.h"
#include "gpu/kernels/kernel.h"
#include "ops/math/matmul.h"
#include "ops/nn/attention.h"
#include "ops/nn/conv.h"
#include "ops/nn/layer_norm.h"
#include "ops/nn/softmax.h"
#include "plan/views.h"

namespace dwell::gpu {
namespace {

constexpr Kernel::Entry kHost = {
    .name = "cpu", .role = Role::host, .refusal = [](const Node&) { return Refusal(); }};

std::vector<Layout> layouts_of(const Kernel::Entry& entry) {
  if (entry.role == Role::host) return {Layout::planar};
  if (entry.is_strided) return {Layout::channels_last, Layout::planar};
  return {Layout::channels_last, Layout::planar, Layout::blocked16, Layout::blocked8};
}

/// Whether the node sees its tensors as stacks of matrices, even if they have four axes.
bool works_on_matrices(const Node* node) {
  if (node == nullptr) return false;
  if (const auto* softmax = node->as<Softmax>()) {
    const int rank = node->output()->rank();
    return normalize_axis(softmax->axis, rank) == rank - 1;
  }
  const auto* norm = node->as<LayerNorm>();
  return node->as<MatMul>() != nullptr || node->as<Attention>() != nullptr ||
         (norm != nullptr && normalize_axis(norm->axis, node->output()->rank()) > 1);
}

Layout preferred_layout(const Node& node) {
  const auto& users = node.output()->users;
  const auto is_conv = [](const Node* other) { return other->as<Conv>() != nullptr; };
  if (works_on_matrices(&node)) return Layout::planar;
  if (is_conv(&node) || std::ranges::any_of(users, is_conv)) return Layout::channels_last;
  const Node* maker = node.inputs[0]->producer;
  if (maker != nullptr && is_view(*maker)) maker = maker->inputs[0]->producer;
  return works_on_matrices(maker) || std::ranges::any_of(users, works_on_matrices)
             ? Layout::planar
             : Layout::channels_last;
}

}  // namespace

Kernel::Kernel(const Entry& entry) : dwell::Kernel(entry.name, layouts_of(entry)), entry_(entry) {}

// Tiles are costed later, once the neighbours are known. This only ranks kernels and layouts: any
// kernel writes any layout for less than a reorder, but images are read fastest channels-last.
double Kernel::cost(const Request& request) const {
  const double size = 1 + static_cast<double>(element_count(request.node.output()->shape));
  return size * (4 * entry_.rank + (request.layout == preferred_layout(request.node) ? 0 : 0.5));
}

Access Kernel::reads(const Request& request, int input) const {
  const Node& node = request.node;
  if (entry_.role == Role::host) return node.inputs[input]->constant ? Access::none : Access::dense;
  const bool is_parameter = node.as<Conv>() != nullptr
                                ? input == Conv::kWeights || input == Conv::kBias
                                : node.op->is_sized_by(input);
  if (is_parameter) return Access::none;
  return entry_.is_strided ? Access::strided : Access::any;
}

Access Kernel::writes(const Request& /*request*/) const {
  if (entry_.is_strided) return Access::strided;
  return entry_.role == Role::host ? Access::dense : Access::pitched;
}

Refusal refuse_doubles_and_empties(const Node& node) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value == nullptr) continue;
      if (value->dtype == DType::f64) return "the type is float64";
      if (element_count(value->shape) == 0) return "an input is empty";
    }
  }
  return std::nullopt;
}

std::span<const dwell::Kernel* const> kernel_list() {
  struct List {
    std::vector<std::unique_ptr<Kernel>> owned;
    std::vector<const dwell::Kernel*> kernels;
  };
  const List& kept = never_destroyed([] {
    List list;
    for (const Kernel::Entry& entry :
         {kDepthwise, kMatrix,          kDirect,     kMean,      kElementwise, kReorder, kPool,
          kResize,    kResample,        kPad,        kCopy,      kReversal,    kFormula, kGather,
          kBorder,    kReduce,          kSoftmax,    kLayerNorm, kAccumulate,  kMatMul,  kAttention,
          kTopK,      kDetectionOutput, kGridSample, kRoiAlign,  kHost}) {
      list.kernels.push_back(list.owned.emplace_back(std::make_unique<Kernel>(entry)).get());
    }
    return list;
  });
  return kept.kernels;
}

std::vector<Dispatch> lower(const Step& step, const CodegenContext& context) {
  std::vector<FusedCall> fused_calls;
  for (const Call& call : step.calls) {
    // Several heads may come in a row, and none of them follows another.
    const auto is_passed = [&](const Descriptor& input) {
      return input.buffer == fused_calls.back().output().buffer;
    };
    if (!fused_calls.empty() && entry_of(call).role == Role::elementwise &&
        std::ranges::any_of(call.inputs, is_passed)) {
      fused_calls.back().followers.push_back(&call);
    } else {
      fused_calls.push_back({&call});
    }
  }
  const FusedCall& last = fused_calls.back();
  const Kernel::Entry& leader = entry_of(
      *(role_of(last) >= Role::alone ? last : *std::ranges::min_element(fused_calls, {}, role_of))
           .call);
  return leader.role == Role::host ? std::vector<Dispatch>() : leader.lower(fused_calls, context);
}

}  // namespace dwell::gpu
