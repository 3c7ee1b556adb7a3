#include "plan/selector.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "plan/views.h"

namespace dwell {
namespace {

// Leaves room to add up many costs.
constexpr double kHighestCost = 1e15;

/// Keeps the candidates that are `wanted`, unless none is.
template <class Predicate>
void prefer(std::vector<Candidate>& candidates, Predicate wanted) {
  if (std::ranges::none_of(candidates, wanted)) return;
  std::erase_if(candidates, [&](const Candidate& candidate) { return !wanted(candidate); });
}

}  // namespace

bool can_lie_in(const Node& node, Layout layout) {
  return layout == Layout::planar ||
         std::ranges::all_of(node.outputs, [](const Value* output) { return output->rank() == 4; });
}

Need Candidate::reads(const Node& node, size_t input) const {
  // A part that lies as the whole does can be written in place, or at worst copied in runs.
  if (kernel == nullptr) return {Access::pitched, layout};
  return {kernel->reads({node, layout, precision}, static_cast<int>(input)), layout};
}

Need Candidate::writes(const Node& node) const {
  return {kernel == nullptr ? Access::any : kernel->writes({node, layout, precision}), layout};
}

Selector::Selector(std::span<const Kernel* const> kernels, PlanOptions options)
    : kernels_(kernels), options_(std::move(options)) {}

std::vector<Candidate> Selector::kernels_for(const Node& node) const {
  std::vector<Candidate> candidates = accepting(node);
  if (candidates.empty()) fail<DeviceError>("no kernel can run ", node.label());
  prefer(candidates, [&](const Candidate& candidate) {
    return options_.force_kernel.empty() ||
           candidate.kernel->name().starts_with(options_.force_kernel);
  });
  prefer(candidates,
         [&](const Candidate& candidate) { return candidate.kernel != kernels_.back(); });
  keep_forced_layout(candidates);
  return candidates;
}

std::vector<Candidate> Selector::assemblies_for(const Node& node) const {
  const Value& result = *node.output();
  std::vector<Candidate> candidates;
  for (const Layout layout :
       {Layout::channels_last, Layout::planar, Layout::blocked16, Layout::blocked8}) {
    if (can_lie_in(node, layout) &&
        parts_of(node, Descriptor::dense(result.dtype, result.shape, layout))) {
      candidates.push_back({.layout = layout});
    }
  }
  keep_forced_layout(candidates);
  return candidates;
}

Candidate Selector::copy_for(const Node& node, Layout preferred) const {
  std::vector<Candidate> candidates = accepting(node);
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return candidate.reads(node, 0).access != Access::any;
  });
  if (candidates.empty()) {
    fail<DeviceError>("no kernel can copy a tensor of ", name_of(node.output()->dtype));
  }
  return std::ranges::min(candidates, {}, [&](const Candidate& candidate) {
    return std::tuple(!candidate.kernel->name().starts_with(options_.force_kernel),
                      candidate.kernel == kernels_.back(), candidate.cost,
                      candidate.layout != preferred);
  });
}

std::vector<Candidate> Selector::accepting(const Node& node) const {
  constexpr size_t kUsualCount = 16;
  std::vector<Candidate> candidates;
  candidates.reserve(kUsualCount);
  for (const Kernel* kernel : kernels_) {
    for (const Layout layout : kernel->layouts()) {
      if (!can_lie_in(node, layout)) continue;
      const Request request{node, layout, options_.precision};
      if (const auto refusal = kernel->refusal(request)) {
        if (refusal->empty()) break;
        continue;
      }
      const int64_t cost = std::llround(std::min(kHighestCost, kernel->cost(request)));
      candidates.push_back({kernel, layout, options_.precision, cost});
    }
  }
  return candidates;
}

void Selector::keep_forced_layout(std::vector<Candidate>& candidates) const {
  prefer(candidates,
         [&](const Candidate& candidate) { return candidate.layout == options_.force_layout; });
}

std::vector<std::string> refusals(std::span<const Kernel* const> kernels, const Node& node,
                                  Precision precision) {
  std::vector<std::string> reasons;
  for (const Kernel* kernel : kernels) {
    const auto layout = std::ranges::find_if(kernel->layouts(),
                                             [&](Layout each) { return can_lie_in(node, each); });
    if (layout == kernel->layouts().end()) continue;
    std::string reason = kernel->refusal({node, *layout, precision}).value_or("");
    if (!reason.empty() && std::ranges::count(reasons, reason) == 0) {
      reasons.push_back(std::move(reason));
    }
  }
  return reasons;
}

}  // namespace dwell
