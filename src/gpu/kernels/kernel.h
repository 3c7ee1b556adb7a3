#pragma once

#include <span>

#include "gpu/code/epilogue.h"
#include "plan/kernel.h"

namespace dwell::gpu {

/// What a call can be fused with. Of a step's calls, the one whose role comes first here writes
/// the step's kernels, unless the others are heads of one that is otherwise alone.
enum class Role : uint8_t {
  depthwise,
  mean,
  matrix,
  map,          ///< makes quads, so that elementwise calls can follow
  elementwise,  ///< may follow any role above
  alone,
  host,  ///< needs dense, planar tensors, whereas kernels follow any pitches
};

using FusedCalls = std::span<const FusedCall>;
using Refusal = std::optional<std::string>;

class Kernel final : public dwell::Kernel {
 public:
  struct Entry {
    const char* name;
    Role role;
    Refusal (*refusal)(const Node&);
    /// Null for the host.
    std::vector<Dispatch> (*lower)(FusedCalls, const CodegenContext&);
    /// The kernel is taken only if none of lower rank accepts.
    int rank = 0;
    /// Whether it takes tensors of any rank with any pitches, but without blocks of channels.
    bool is_strided = false;
  };

  explicit Kernel(const Entry& entry);

  const Entry& entry() const { return entry_; }
  Refusal refusal(const Request& request) const override { return entry_.refusal(request.node); }
  double cost(const Request& request) const override;
  Access reads(const Request& request, int input) const override;
  Access writes(const Request& request) const override;
  bool can_continue_chain() const override { return entry_.role <= Role::elementwise; }

 private:
  Entry entry_;
};

constexpr Kernel::Entry strided_entry(const char* name, decltype(Kernel::Entry::refusal) refusal,
                                      decltype(Kernel::Entry::lower) lower) {
  return {.name = name,
          .role = Role::alone,
          .refusal = refusal,
          .lower = lower,
          .rank = 1,
          .is_strided = true};
}

/// What no kernel for tensors of any type takes.
Refusal refuse_doubles_and_empties(const Node& node);

/// The kernel "cpu", which hands any node to the host, is last.
std::span<const dwell::Kernel* const> kernel_list();

inline const Kernel::Entry& entry_of(const Call& call) {
  return static_cast<const Kernel*>(call.kernel)->entry();
}
inline Role role_of(const FusedCall& fused) { return entry_of(*fused.call).role; }

/// The launches of a step. One that runs on the host has none.
std::vector<Dispatch> lower(const Step& step, const CodegenContext& context);

inline void require_room(bool fits, const Node& node, const Facts& facts) {
  require<DeviceError>(fits, "no kernel for ", node.label(), " fits work-groups of ",
                       facts.max_threads, " work-items and ", facts.local_bytes,
                       " bytes of local memory");
}

// Each is defined in the file for its family.
extern const Kernel::Entry kDepthwise;
extern const Kernel::Entry kMatrix;
extern const Kernel::Entry kDirect;
extern const Kernel::Entry kMean;
extern const Kernel::Entry kElementwise;
extern const Kernel::Entry kReorder;
extern const Kernel::Entry kPool;
extern const Kernel::Entry kResize;
extern const Kernel::Entry kResample;
extern const Kernel::Entry kPad;
extern const Kernel::Entry kCopy;
extern const Kernel::Entry kReversal;
extern const Kernel::Entry kFormula;
extern const Kernel::Entry kGather;
extern const Kernel::Entry kBorder;
extern const Kernel::Entry kReduce;
extern const Kernel::Entry kSoftmax;
extern const Kernel::Entry kLayerNorm;
extern const Kernel::Entry kAccumulate;
extern const Kernel::Entry kMatMul;
extern const Kernel::Entry kAttention;
extern const Kernel::Entry kTopK;
extern const Kernel::Entry kDetectionOutput;
extern const Kernel::Entry kGridSample;
extern const Kernel::Entry kRoiAlign;

/// Ends the source of a kernel of map.cl, which already has `produce` and `finish`.
Dispatch finish_map(Source& source, const Descriptor& output);

}  // namespace dwell::gpu
