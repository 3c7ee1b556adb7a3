#include "gpu/fitting.h"

#include <algorithm>
#include <optional>

#include "gpu/fusion.h"
#include "gpu/kernels/kernel.h"

namespace dwell::gpu {
namespace {

using Dispatches = std::vector<Dispatch>;

struct NoTilingFits : DeviceError {
  NoTilingFits(const DeviceError& reason, int limit) : DeviceError(reason), max_threads(limit) {}

  int max_threads;
};

Dispatches lower_within(const Step& step, const CodegenContext& context, int max_threads) {
  Facts facts = context.facts;
  facts.max_threads = max_threads;
  try {
    Dispatches dispatches = lower(step, context.with(facts));
    for (const Dispatch& dispatch : dispatches) {
      require_room(dispatch.threads <= max_threads && dispatch.local_bytes <= facts.local_bytes,
                   *step.calls[0].node, facts);
    }
    return dispatches;
  } catch (const DeviceError& error) {
    throw NoTilingFits(error, max_threads);
  }
}

/// For each step, the limit that one of its built kernels exceeds, if any.
std::vector<std::optional<int>> exceeded_limits(std::span<const Dispatches> steps,
                                                const Driver& driver, Programs& programs) {
  std::vector<std::string> texts;
  for (const Dispatches& step : steps) {
    for (const Dispatch& dispatch : step) texts.push_back(dispatch.text);
  }
  const std::vector<Routine> routines = programs.build(texts);
  std::vector<std::optional<int>> limits;
  for (auto routine = routines.begin(); const Dispatches& step : steps) {
    std::optional<int>& exceeded = limits.emplace_back();
    for (const Dispatch& dispatch : step) {
      const int limit = driver.max_threads_of(*routine++);
      if (dispatch.threads > limit) exceeded = std::min(exceeded.value_or(limit), limit);
    }
  }
  return limits;
}

}  // namespace

std::vector<Dispatches> lower_to_fit(const Plan& plan, const Driver& driver, Programs& programs) {
  const Facts& facts = driver.facts();
  const CodegenContext context{facts, plan};
  std::vector<Dispatches> steps;
  steps.reserve(plan.steps.size());
  for (const Step& step : plan.steps) {
    steps.push_back(lower_within(step, context, facts.max_threads));
  }
  // A new tiling is a new kernel, with a limit of its own. Each round lowers a step's limit.
  for (bool is_unchecked = facts.has_kernel_limits; is_unchecked;) {
    const std::vector<std::optional<int>> limits = exceeded_limits(steps, driver, programs);
    is_unchecked = false;
    for (size_t index = 0; index < steps.size(); ++index) {
      if (!limits[index]) continue;
      steps[index] = lower_within(plan.steps[index], context, *limits[index]);
      is_unchecked = true;
    }
  }
  return steps;
}

void fuse_to_fit(Plan& plan, const Driver& driver, Programs& programs) {
  Facts facts = driver.facts();
  if (!facts.has_kernel_limits) return fuse_steps(plan, facts);
  const std::vector<Step> steps = plan.steps;
  const std::vector<Buffer> buffers = plan.buffers;
  while (true) {
    fuse_steps(plan, facts);
    try {
      lower_to_fit(plan, driver, programs);
      return;
    } catch (const NoTilingFits& failure) {
      if (failure.max_threads >= facts.max_threads) throw;
      facts.max_threads = failure.max_threads;
    }
    plan.steps = steps;
    plan.buffers = buffers;
  }
}

}  // namespace dwell::gpu
