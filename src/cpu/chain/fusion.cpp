#include "cpu/chain/fusion.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/errors.h"
#include "cpu/chain/schedule.h"

namespace dwell::cpu {
namespace {

/// Longer chains recompute too many rows at the edges of bands to win.
constexpr size_t kLongestChain = 10;

bool same_tensor(const Descriptor& a, const Descriptor& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.shape == b.shape &&
         a.pitches == b.pitches;
}

/// How many calls touch each buffer.
std::vector<int> count_users(const Plan& plan) {
  std::vector<int> users(plan.buffers.size());
  std::vector<const Call*> latest(plan.buffers.size());
  for (const Step& step : plan.steps) {
    for (const Call& call : step.calls) {
      for (const auto* tensors : {&call.inputs, &call.outputs}) {
        for (const Descriptor& tensor : *tensors) {
          if (tensor.buffer >= 0 && std::exchange(latest[tensor.buffer], &call) != &call) {
            ++users[tensor.buffer];
          }
        }
      }
    }
  }
  return users;
}

/// Whether `next` reads the whole output of `link` row by row, and nothing else of its buffer.
bool follows(const Link& link, const Link& next) {
  const Descriptor& output = link.call->outputs[0];
  if (link.images != next.images) return false;
  bool reads = false;
  for (size_t index = 0; index < next.call->inputs.size(); ++index) {
    const Descriptor& input = next.call->inputs[index];
    if (input.buffer != output.buffer) continue;
    if (!same_tensor(input, output)) {
      if (index == 0) return false;
      continue;
    }
    const bool by_reach = !next.footprint.reach.empty();
    if (by_reach ? index > 0 : link.rows != next.rows) return false;
    if (next.footprint.channelwise && link.channels != next.channels) return false;
    reads = true;
  }
  return reads;
}

/// Whether `next` reads memory that `link` writes, other than through `follows`.
bool shares_memory(const Link& link, const Link& next, bool neighbours) {
  const Descriptor& output = link.call->outputs[0];
  return std::ranges::any_of(next.call->inputs, [&](const Descriptor& input) {
    return input.buffer == output.buffer && !(neighbours && same_tensor(input, output));
  });
}

/// Why `chain[0]` cannot lead the rest, which is a valid chain. Empty if it can.
std::string_view refusal_to_lead(std::span<const Link> chain) {
  const Link& head = chain[0];
  if (head.footprint.reduces) return "a mean needs the whole image before anything can follow";
  if (head.call->layout != Layout::channels_last || chain[1].call->layout != head.call->layout) {
    return "only channels-last kernels can be chained";
  }
  if (!follows(head, chain[1])) return "the next kernel does not read just this result, row by row";
  for (size_t index = 1; index < chain.size(); ++index) {
    if (shares_memory(head, chain[index], index == 1)) {
      return "a kernel further down the chain would read a result that is not complete";
    }
    // Bands of a tensor in memory must tile it: neither overlap between threads nor leave rows out.
    if (!head.hidden && !chain[index].footprint.reach.empty()) {
      return "a result has to be stored, so it cannot be made in the bands that a filter reads";
    }
  }
  return {};
}

bool can_hide(const Link& link, const Plan& plan, const std::vector<int>& users) {
  const int buffer = link.call->outputs[0].buffer;
  return plan.buffers[buffer].home == Buffer::Home::arena && users[buffer] == 2;
}

/// Cuts a run of stages into chains. Returns where the chain that ends before each index begins.
std::vector<size_t> cheapest_cuts(std::vector<Link>& links, int threads) {
  std::vector<double> cycles(links.size() + 1, std::numeric_limits<double>::infinity());
  std::vector<size_t> begins(links.size() + 1);
  cycles[0] = 0;
  for (size_t end = 1; end <= links.size(); ++end) {
    const bool hidden = std::exchange(links[end - 1].hidden, false);
    for (size_t length = 1; length <= std::min(end, kLongestChain); ++length) {
      const auto chain = std::span(links).subspan(end - length, length);
      if (length > 1 && !refusal_to_lead(chain).empty()) break;
      const double total = cycles[end - length] + schedule_chain(chain, threads).cycles;
      if (total >= cycles[end]) continue;
      cycles[end] = total;
      begins[end] = end - length;
    }
    links[end - 1].hidden = hidden;
  }
  return begins;
}

void fuse_run(std::span<Step> steps, Plan& plan, const std::vector<int>& users) {
  std::vector<Link> links;
  for (const Step& step : steps) {
    Link& link = links.emplace_back(step.calls[0], plan.precision);
    link.hidden = can_hide(link, plan, users);
  }
  const std::vector<size_t> begins = cheapest_cuts(links, plan.threads);
  for (size_t end = links.size(); end > 0; end = begins[end]) {
    std::vector<Call>& calls = steps[begins[end]].calls;
    for (size_t index = begins[end] + 1; index < end; ++index) {
      if (links[index - 1].hidden) {
        plan.buffers[calls.back().outputs[0].buffer].home = Buffer::Home::fused;
      }
      calls.push_back(std::move(steps[index].calls[0]));
      steps[index].calls.clear();
    }
  }
}

}  // namespace

bool is_stage(const Call& call) { return call.kernel->can_continue_chain(); }

void fuse_chains(Plan& plan) {
  const std::vector<int> users = count_users(plan);
  const auto is_stage_step = [](const Step& step) { return is_stage(step.calls[0]); };
  for (auto next = plan.steps.begin(); next != plan.steps.end();) {
    const auto begin = std::find_if(next, plan.steps.end(), is_stage_step);
    next = std::find_if_not(begin, plan.steps.end(), is_stage_step);
    fuse_run({begin, next}, plan, users);
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.calls.empty(); });
}

std::string why_unchained(const Plan& plan, size_t step) {
  const int threads = plan.threads;
  for (const size_t index : {step, step + 1}) {
    const Call& call = plan.steps[index].calls[0];
    if (!is_stage(call)) return call.kernel->name() + " works on whole tensors, not on rows";
  }
  const std::vector<Link> first = links_of(plan.steps[step], plan);
  const std::vector<Link> second = links_of(plan.steps[step + 1], plan);
  std::vector<Link> joined = first;
  joined.back().hidden = can_hide(joined.back(), plan, count_users(plan));
  joined.insert(joined.end(), second.begin(), second.end());
  for (size_t head = first.size(); head-- > 0;) {
    const std::string_view refusal = refusal_to_lead(std::span(joined).subspan(head));
    if (!refusal.empty()) return std::string(refusal);
  }
  if (joined.size() > kLongestChain)
    return text("a chain holds at most ", kLongestChain, " kernels");
  const double apart =
      schedule_chain(first, threads).cycles + schedule_chain(second, threads).cycles;
  const double excess = schedule_chain(joined, threads).cycles / apart - 1;
  if (excess < 0) return "the two steps became neighbours only after fusion, to free memory";
  return text("one chain is estimated to take ", std::ceil(100 * excess), "% longer");
}

std::vector<Link> links_of(const Step& step, const Plan& plan) {
  std::vector<Link> links;
  for (const Call& call : step.calls) {
    links.emplace_back(call, plan.precision).hidden =
        plan.buffers[call.outputs[0].buffer].home == Buffer::Home::fused;
  }
  return links;
}

}  // namespace dwell::cpu
