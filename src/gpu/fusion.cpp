#include "gpu/fusion.h"

#include <algorithm>
#include <map>
#include <utility>

#include "gpu/kernels/block.h"
#include "gpu/kernels/gate.h"
#include "gpu/kernels/heads.h"
#include "gpu/kernels/matrix.h"
#include "graph/tensors.h"
#include "plan/pitches.h"

namespace dwell::gpu {
namespace {

bool is_same(const Descriptor& a, const Descriptor& b) {
  return a.buffer == b.buffer && a.shape == b.shape && same_offsets(a, b);
}

bool is_unary_map(const Call& call) {
  return entry_of(call).role == Role::elementwise && call.inputs.size() == 1;
}

class Fuser {
 public:
  Fuser(const Plan& plan, const Facts& facts) : context_{facts, plan}, uses_(plan.buffers.size()) {
    for (const Step& step : plan.steps) {
      for (const auto* tensors : {&step.calls[0].inputs, &step.calls[0].outputs}) {
        for (const Descriptor& tensor : *tensors) {
          if (tensor.buffer >= 0) ++uses_[tensor.buffer];
        }
      }
    }
    for (size_t index = 0; index < plan.steps.size(); ++index) {
      const Call& call = plan.steps[index].calls[0];
      if (index + 1 < plan.steps.size() && widens_for_mean(call, plan.steps[index + 1].calls[0])) {
        fused_calls_.push_back({&call});
      } else {
        add(call);
      }
    }
  }

  FusedCalls fused_calls() const { return fused_calls_; }

  /// How many of the first fused calls to run as one step.
  size_t run_length(FusedCalls fused_calls) const {
    const FusedCall& first = fused_calls[0];
    switch (role_of(first)) {
      case Role::depthwise: return cheapest_block(fused_calls, 0).length;
      case Role::mean: return gate_length(fused_calls);
      case Role::matrix: return is_expansion(fused_calls) ? expanded_length(fused_calls) : 1;
      case Role::elementwise: return headed_length(fused_calls);
      default: return is_worth_a_norm_head(fused_calls) ? 2 : 1;
    }
  }

  /// Moves each elementwise call that is still a step of its own into the one kernel that reads it,
  /// if that takes heads. No element is written twice yet, so a call may run later.
  void absorb_heads(std::vector<Step>& steps) const {
    std::map<int, Step*> makers;
    for (Step& step : steps) {
      const Call reader = step.calls.front();
      for (size_t input = 0; input < reader.inputs.size(); ++input) {
        const int buffer = reader.inputs[input].buffer;
        const auto maker = makers.find(buffer);
        if (maker == makers.end() || uses_[buffer] != 2 ||
            context_.plan.buffers[buffer].home != Buffer::Home::arena ||
            !can_be_head(maker->second->calls[0], reader, input)) {
          continue;
        }
        step.calls.insert(step.calls.begin(), std::exchange(maker->second->calls, {})[0]);
      }
      if (step.calls.size() == 1) makers[reader.outputs[0].buffer] = &step;
    }
    std::erase_if(steps, [](const Step& step) { return step.calls.empty(); });
  }

  /// Whether only `reader` needs the tensor, and takes it whole.
  bool is_only_for(const Descriptor& tensor, const Call& reader) const {
    const auto reads = std::ranges::count_if(
        reader.inputs, [&](const Descriptor& input) { return is_same(input, tensor); });
    return context_.plan.buffers[tensor.buffer].home == Buffer::Home::arena && reads > 0 &&
           uses_[tensor.buffer] == reads + 1;
  }

 private:
  struct Choice {
    size_t length;
    /// Includes a projection that could have joined, but runs alone.
    double cycles;
  };

  /// Whether the call makes floats of bytes for a mean, which had better read the bytes.
  bool widens_for_mean(const Call& call, const Call& next) const {
    return is_unary_map(call) && is_8bit(call.inputs[0].dtype) &&
           call.inputs[0].shape == call.outputs[0].shape && entry_of(next).role == Role::mean &&
           is_only_for(call.outputs[0], next) && follows_cpu(next, context_);
  }

  void add(const Call& call) {
    // A driver's compiler takes more than linear time in the length of a kernel.
    constexpr size_t kMostFollowers = 8;
    const bool follows = entry_of(call).role == Role::elementwise && !fused_calls_.empty() &&
                         (role_of(fused_calls_.back()) <= Role::elementwise ||
                          can_be_tail(call, *fused_calls_.back().call)) &&
                         fused_calls_.back().followers.size() < kMostFollowers &&
                         fused_calls_.back().output().shape == call.outputs[0].shape &&
                         is_only_for(fused_calls_.back().output(), call);
    if (follows) {
      fused_calls_.back().followers.push_back(&call);
    } else {
      fused_calls_.push_back({&call});
    }
  }

  /// Whether the fused call's output is the first input of the next, and has no other use.
  bool continues(FusedCalls fused_calls, size_t index) const {
    if (index + 1 >= fused_calls.size()) return false;
    const Descriptor& tensor = fused_calls[index].output();
    const Call& next = *fused_calls[index + 1].call;
    return is_only_for(tensor, next) && uses_[tensor.buffer] == 2 &&
           is_same(tensor, next.inputs[0]);
  }

  size_t headed_length(FusedCalls fused_calls) const {
    if (!continues(fused_calls, 0)) return 1;
    if (widens_for_mean(*fused_calls[0].call, *fused_calls[1].call)) return 2;
    if (role_of(fused_calls[1]) != Role::matrix) return 1;
    if (gains_by_quantizing(fused_calls[0], fused_calls[1], context_)) {
      return 1 + run_length(fused_calls.subspan(1));
    }
    return can_take_head(fused_calls[0], fused_calls[1], context_) ? 2 : 1;
  }

  size_t gate_length(FusedCalls fused_calls) const {
    const bool has_layers = !follows_cpu(*fused_calls[0].call, context_) &&
                            continues(fused_calls, 0) && is_pointwise(fused_calls[1]) &&
                            continues(fused_calls, 1) && is_pointwise(fused_calls[2]);
    return has_layers && is_worth_a_gate(fused_calls.first(3), context_) ? 3 : 1;
  }

  bool is_worth_a_norm_head(FusedCalls fused_calls) const {
    return continues(fused_calls, 0) && is_pointwise(fused_calls[1]) &&
           gains_by_norm_head(fused_calls[0], fused_calls[1], context_) &&
           run_length(fused_calls.subspan(1)) == 1;
  }

  bool is_expansion(FusedCalls fused_calls) const {
    return continues(fused_calls, 0) && is_plain_depthwise(fused_calls[1]) &&
           can_expand(fused_calls[0], context_);
  }

  size_t expanded_length(FusedCalls fused_calls) const {
    const Choice joined = cheapest_block(fused_calls, 1);
    const double apart =
        matrix_cycles(fused_calls[0], context_) + cheapest_block(fused_calls.subspan(1), 0).cycles;
    return joined.cycles < apart ? joined.length : 1;
  }

  /// For a block that starts with the first fused call, and has its depthwise one at `filter`.
  Choice cheapest_block(FusedCalls fused_calls, size_t filter) const {
    const size_t next = filter + 1;
    if (next < fused_calls.size() && role_of(fused_calls[next]) == Role::mean &&
        !follows_cpu(*fused_calls[next].call, context_) &&
        is_same(fused_calls[filter].output(), fused_calls[next].call->inputs[0])) {
      const size_t length = next + gate_length(fused_calls.subspan(next));
      return {length, block_cycles(fused_calls.first(length), context_)};
    }
    const double alone = block_cycles(fused_calls.first(next), context_);
    if (!continues(fused_calls, filter) || !is_pointwise(fused_calls[next]) ||
        !can_stay_local(fused_calls[filter], context_)) {
      return {next, alone};
    }
    const Choice apart{next, alone + matrix_cycles(fused_calls[next], context_)};
    const Choice joined{next + 1, block_cycles(fused_calls.first(next + 1), context_)};
    return joined.cycles < apart.cycles ? joined : apart;
  }

  CodegenContext context_;
  std::vector<int64_t> uses_;
  std::vector<FusedCall> fused_calls_;
};

/// Joins neighbouring elementwise steps that do not read each other, such as those that requantize
/// the parts of a concatenation. A launch takes longer than many of them.
std::vector<Step> join_independent_maps(std::vector<Step> steps) {
  // Their arguments must fit in OpenCL's 1,024 bytes.
  constexpr size_t kMostMaps = 8;
  // Their items must fit in 32 bits.
  constexpr int64_t kMostElements = 1 << 27;
  std::vector<Step> joined;
  bool is_open = false;
  for (Step& step : steps) {
    const Call& call = step.calls[0];
    const bool is_map = step.calls.size() == 1 && is_unary_map(call) &&
                        element_count(call.outputs[0].shape) <= kMostElements;
    const auto is_read = [&](const Call& earlier) {
      return earlier.outputs[0].buffer == call.inputs[0].buffer;
    };
    if (is_map && is_open && joined.back().calls.size() < kMostMaps &&
        std::ranges::none_of(joined.back().calls, is_read)) {
      joined.back().calls.push_back(call);
    } else {
      joined.push_back(std::move(step));
    }
    is_open = is_map;
  }
  return joined;
}

}  // namespace

void fuse_steps(Plan& plan, const Facts& facts) {
  const Fuser fuser(plan, facts);
  std::vector<Step> steps;
  for (FusedCalls rest = fuser.fused_calls(); !rest.empty();) {
    const size_t length = fuser.run_length(rest);
    std::vector<Call>& calls = steps.emplace_back().calls;
    for (const FusedCall& fused : rest.first(length)) {
      calls.push_back(*fused.call);
      for (const Call* follower : fused.followers) calls.push_back(*follower);
    }
    rest = rest.subspan(length);
  }
  fuser.absorb_heads(steps);
  for (const Step& step : steps) {
    const bool is_block = std::ranges::any_of(
        step.calls, [](const Call& call) { return entry_of(call).role == Role::depthwise; });
    for (size_t index = 1; index < step.calls.size(); ++index) {
      const Descriptor& passed = step.calls[index - 1].outputs[0];
      // A block writes its output even if only the mean reads it.
      if (is_block && entry_of(step.calls[index]).role == Role::mean) continue;
      plan.buffers[passed.buffer].home = Buffer::Home::fused;
    }
  }
  plan.steps = join_independent_maps(std::move(steps));
}

}  // namespace dwell::gpu
