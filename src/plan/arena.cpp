#include "plan/arena.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/alignment.h"
#include "plan/packing.h"
#include "plan/pitches.h"

namespace dwell {
namespace {

/// One for each of the plan's buffers. Those that take no room in the arena have no `buffers`.
std::vector<Span> lifetimes(const Plan& plan) {
  std::vector<Span> spans(plan.buffers.size());
  for (int64_t step = 0; step < std::ssize(plan.steps); ++step) {
    for_each_tensor(plan.steps[step], [&](const Descriptor& tensor) {
      if (tensor.buffer < 0 || plan.buffers[tensor.buffer].home != Buffer::Home::arena) return;
      Span& span = spans[tensor.buffer];
      if (span.buffers.empty()) {
        span = {.first = step,
                .bytes = round_up(plan.buffers[tensor.buffer].bytes, kCacheLine),
                .buffers = {tensor.buffer}};
      }
      span.last = step;
    });
  }
  return spans;
}

int uses(const Step& step, int buffer) {
  int count = 0;
  for_each_tensor(step,
                  [&](const Descriptor& tensor) { count += tensor.buffer == buffer ? 1 : 0; });
  return count;
}

/// Where a step may write its output over an input that dies there, hands the input's span on.
void overwrite_in_place(const Plan& plan, int64_t index, std::vector<Span>& spans) {
  const Step& step = plan.steps[index];
  const Call& call = step.calls.back();
  const Descriptor& output = call.outputs[0];
  Span& heir = spans[output.buffer];
  if (heir.buffers.empty() || heir.first != index || uses(step, output.buffer) != 1) return;
  for (int input = 0; input < std::ssize(call.inputs); ++input) {
    const Descriptor& tensor = call.inputs[input];
    if (tensor.buffer < 0) continue;
    Span& dying = spans[tensor.buffer];
    if (dying.buffers.empty() || dying.last != index || uses(step, tensor.buffer) != 1 ||
        tensor.block != output.block || size_of(tensor.dtype) != size_of(output.dtype) ||
        !same_offsets(tensor, output) ||
        !call.kernel->may_overwrite({*call.node, call.layout, plan.precision}, input)) {
      continue;
    }
    heir.first = dying.first;
    heir.bytes = std::max(heir.bytes, dying.bytes);
    heir.buffers = std::exchange(dying.buffers, {});
    heir.buffers.push_back(output.buffer);
    return;
  }
}

int64_t most_live_bytes(const std::vector<Span>& spans, size_t steps) {
  std::vector<int64_t> live(steps + 1, 0);
  for (const Span& span : spans) {
    live[span.first] += span.bytes;
    live[span.last + 1] -= span.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return std::ranges::max(live);
}

}  // namespace

void lay_out_arena(Plan& plan) {
  std::vector<Span> spans = lifetimes(plan);
  for (int64_t step = 0; step < std::ssize(plan.steps); ++step) {
    overwrite_in_place(plan, step, spans);
  }
  std::erase_if(spans, [](const Span& span) { return span.buffers.empty(); });
  if (spans.empty()) return;
  plan.live_bytes = most_live_bytes(spans, plan.steps.size());
  plan.arena_bytes = pack_spans(spans, plan.live_bytes);
  for (const Span& span : spans) {
    for (const int buffer : span.buffers) plan.buffers[buffer].place = span.offset;
  }
}

}  // namespace dwell
