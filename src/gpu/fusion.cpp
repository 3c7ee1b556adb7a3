#include "gpu/fusion.h"

#include <algorithm>

#include "gpu/kernels/block.h"
#include "gpu/kernels/gate.h"
#include "gpu/kernels/matrix.h"
#include "plan/pitches.h"

namespace dwell::gpu {
namespace {

bool is_same(const Descriptor& a, const Descriptor& b) {
  return a.buffer == b.buffer && a.shape == b.shape && same_offsets(a, b);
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
    for (const Step& step : plan.steps) add(step.calls[0]);
  }

  Stages stages() const { return stages_; }

  /// How many of the first stages to run as one step.
  size_t run_length(Stages stages) const {
    const Stage& first = stages[0];
    switch (role_of(first)) {
      case Role::depthwise: return cheapest_block(stages, 0).length;
      case Role::mean: return gate_length(stages);
      case Role::matrix: return is_expansion(stages) ? expanded_length(stages) : 1;
      case Role::elementwise:
        return continues(stages, 0) && role_of(stages[1]) == Role::matrix &&
                       can_take_head(first, stages[1], context_)
                   ? 2
                   : 1;
      default: return 1;
    }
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

  void add(const Call& call) {
    // A driver's compiler takes more than linear time in the length of a kernel.
    constexpr size_t kMostFollowers = 8;
    const bool follows = entry_of(call).role == Role::elementwise && !stages_.empty() &&
                         role_of(stages_.back()) <= Role::elementwise &&
                         stages_.back().followers.size() < kMostFollowers &&
                         stages_.back().output().shape == call.outputs[0].shape &&
                         is_only_for(stages_.back().output(), call);
    if (follows) {
      stages_.back().followers.push_back(&call);
    } else {
      stages_.push_back({&call});
    }
  }

  /// Whether the stage's output is the first input of the next, and has no other use.
  bool continues(Stages stages, size_t index) const {
    if (index + 1 >= stages.size()) return false;
    const Descriptor& tensor = stages[index].output();
    const Call& next = *stages[index + 1].call;
    return is_only_for(tensor, next) && uses_[tensor.buffer] == 2 &&
           is_same(tensor, next.inputs[0]);
  }

  size_t gate_length(Stages stages) const {
    const bool has_layers = continues(stages, 0) && is_pointwise(stages[1]) &&
                            continues(stages, 1) && is_pointwise(stages[2]);
    return has_layers && is_worth_a_gate(stages.first(3), context_) ? 3 : 1;
  }

  bool is_expansion(Stages stages) const {
    return continues(stages, 0) && role_of(stages[1]) == Role::depthwise &&
           can_expand(stages[0], context_);
  }

  size_t expanded_length(Stages stages) const {
    const Choice joined = cheapest_block(stages, 1);
    const double apart =
        matrix_cycles(stages[0], context_) + cheapest_block(stages.subspan(1), 0).cycles;
    return joined.cycles < apart ? joined.length : 1;
  }

  /// For a block that starts with the first stage, and has its depthwise stage at `filter`.
  Choice cheapest_block(Stages stages, size_t filter) const {
    const size_t next = filter + 1;
    if (next < stages.size() && role_of(stages[next]) == Role::mean &&
        is_same(stages[filter].output(), stages[next].call->inputs[0])) {
      const size_t length = next + gate_length(stages.subspan(next));
      return {length, block_cycles(stages.first(length), context_)};
    }
    const double alone = block_cycles(stages.first(next), context_);
    if (!continues(stages, filter) || !is_pointwise(stages[next]) ||
        !can_stay_local(stages[filter], context_)) {
      return {next, alone};
    }
    const Choice apart{next, alone + matrix_cycles(stages[next], context_)};
    const Choice joined{next + 1, block_cycles(stages.first(next + 1), context_)};
    return joined.cycles < apart.cycles ? joined : apart;
  }

  Context context_;
  std::vector<int64_t> uses_;
  std::vector<Stage> stages_;
};

}  // namespace

void fuse_steps(Plan& plan, const Facts& facts) {
  const Fuser fuser(plan, facts);
  std::vector<Step> steps;
  for (Stages rest = fuser.stages(); !rest.empty();) {
    const size_t length = fuser.run_length(rest);
    std::vector<Call>& calls = steps.emplace_back().calls;
    for (const Stage& stage : rest.first(length)) {
      calls.push_back(*stage.call);
      for (const Call* follower : stage.followers) calls.push_back(*follower);
    }
    rest = rest.subspan(length);
  }
  for (const Step& step : steps) {
    for (size_t index = 1; index < step.calls.size(); ++index) {
      const Descriptor& passed = step.calls[index - 1].outputs[0];
      // A block writes its output even if only the mean reads it.
      if (entry_of(step.calls[index]).role == Role::mean) continue;
      plan.buffers[passed.buffer].home = Buffer::Home::fused;
    }
  }
  plan.steps = std::move(steps);
}

}  // namespace dwell::gpu
