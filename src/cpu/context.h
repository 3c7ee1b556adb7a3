#pragma once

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
  int threads() const { return threads_; }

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
  };

  Tensor find_or_pack(const Node& node, Shape form, const std::function<Tensor(Slab&)>& pack);

  TargetSet targets_;
  int threads_;
  Slab slab_;
  std::map<std::tuple<std::vector<const void*>, std::string, Shape>, Entry> entries_;
  int64_t bytes_handed_out_ = 0;
};

}  // namespace dwell::cpu
