#pragma once

#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "cpu/allocation.h"
#include "cpu/target.h"
#include "graph/graph.h"

namespace dwell::cpu {

/// What preparing a kernel may draw on. One serves all the plans of a model.
class Context {
 public:
  Context(TargetSet targets, int threads) : targets_(targets), threads_(threads) {}

  const TargetSet& targets() const { return targets_; }
  /// Those of the plan that is being prepared.
  int threads() const { return threads_; }
  void set_threads(int threads) { threads_ = threads; }

  /// The node's weights and bias as `pack` lays them out, made once for all plans. `form` tells
  /// apart the different packings of one node.
  Tensor packed(const Node& node, Shape form, const std::function<Tensor(Slab&)>& pack);
  /// The bytes that `packed` has handed out.
  int64_t bytes_handed_out() const { return bytes_handed_out_; }

 private:
  struct Entry {
    Tensor packed;
    /// Alive, so that their addresses in the key stay theirs.
    std::shared_ptr<const Op> op;
    std::vector<Tensor> constants;
    std::shared_ptr<ReleasableWeights> releasable;
  };

  Tensor find_or_pack(const Node& node, Shape form, const std::function<Tensor(Slab&)>& pack);

  TargetSet targets_;
  int threads_;
  Slab slab_;
  /// Nodes that share all their constants may still differ in their scales, but then also in name.
  std::map<std::tuple<std::array<const void*, 3>, std::string, Shape>, Entry> entries_;
  int64_t bytes_handed_out_ = 0;
};

}  // namespace dwell::cpu
