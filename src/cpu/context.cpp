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
  Entry entry{.op = node.op};
  std::vector<const void*> identity = {node.op.get()};
  for (const Value* input : {node.input(Conv::kWeights), node.input(Conv::kBias)}) {
    if (input == nullptr || !input->constant) continue;
    // No later plan could find the entry, which would stay for as long as the model.
    if (input->is_specialized) return pack(slab_);
    entry.constants.push_back(*input->constant);
    identity.push_back(input->constant->data());
  }
  auto key = std::make_tuple(std::move(identity), node.label(), std::move(form));
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    entry.packed = pack(slab_);
    found = entries_.emplace(std::move(key), std::move(entry)).first;
  }
  return found->second.packed;
}

}  // namespace dwell::cpu
