#include "cpu/context.h"

#include "ops/nn/conv.h"
#include "ops/nn/recurrent.h"

namespace dwell::cpu {

static_assert(Conv::kWeights == Recurrent::kWeights && Conv::kBias == Recurrent::kBias);

Tensor Context::packed(const Node& node, Shape form, const std::function<Tensor(Slab&)>& pack) {
  Tensor weights = find_or_pack(node, std::move(form), pack);
  bytes_handed_out_ += static_cast<int64_t>(weights.byte_size());
  return weights;
}

Tensor Context::find_or_pack(const Node& node, Shape form,
                             const std::function<Tensor(Slab&)>& pack) {
  const std::array inputs = {node.input(Conv::kWeights), node.input(Conv::kBias)};
  std::array<const void*, 3> identity = {node.op.get()};
  for (size_t index = 1; const Value* input : inputs) {
    const void*& address = identity.at(index++);
    if (input == nullptr || !input->constant) continue;
    // No later plan could find the entry, which would stay for as long as the model.
    if (input->is_specialized) {
      Slab heap(Slab::Source::heap);
      return pack(heap);
    }
    address = input->releasable ? input->releasable.get() : input->constant->data();
  }
  auto key =
      std::tuple(identity, node.sources.empty() ? "" : node.sources.front(), std::move(form));
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    Entry entry{.packed = pack(slab_), .op = node.op, .releasable = inputs[0]->releasable};
    for (const Value* input : inputs) {
      if (input != nullptr && input->constant) entry.constants.push_back(*input->constant);
    }
    found = entries_.emplace(std::move(key), std::move(entry)).first;
  }
  return found->second.packed;
}

}  // namespace dwell::cpu
