#include "runtime/given_outputs.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "gpu/drivers/driver.h"

namespace dwell {
namespace {

uintptr_t address_of(const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data()); }

bool overlap(const Tensor& a, const Tensor& b) {
  return a.cuda_index() == b.cuda_index() && a.size() > 0 && b.size() > 0 &&
         address_of(a) < address_of(b) + b.byte_size() &&
         address_of(b) < address_of(a) + a.byte_size();
}

}  // namespace

GivenOutputs::GivenOutputs(const std::map<std::string, Tensor>& given, const Signature& signature,
                           std::span<const Tensor> inputs, int cuda_index) {
  if (given.empty()) return;
  entries_.resize(signature.outputs().size());
  for (const auto& [name, given_tensor] : given) {
    const Tensor& tensor = given_tensor;
    const size_t index = signature.output_index(name);
    const DType dtype = signature.outputs()[index].dtype;
    require<InputError>(tensor.dtype() == dtype, "out '", name, "' must be ", name_of(dtype),
                        ", but is ", name_of(tensor.dtype()));
    require<InputError>(tensor.data() != nullptr || tensor.size() == 0, "out '", name,
                        "' has no data");
    for (const Entry& other : entries_) {
      if (other.tensor == nullptr || !overlap(tensor, *other.tensor)) continue;
      fail<InputError>("out '", name, "' shares memory with out '", *other.name, "'");
    }
    const bool overlaps_input =
        std::ranges::any_of(inputs, [&](const Tensor& input) { return overlap(tensor, input); });
    entries_[index] = {&name, &tensor, overlaps_input};
    if (!tensor.is_on_cuda()) continue;
    require<InputError>(tensor.cuda_index() == cuda_index, "out '", name,
                        "' is on cuda:", tensor.cuda_index(),
                        ", but the model does not write there");
    require<InputError>(!overlaps_input && address_of(tensor) % gpu::kWidestLoad == 0,
                        "on CUDA, out '", name, "' must start at a multiple of ", gpu::kWidestLoad,
                        " bytes, and share no memory with an input");
  }
}

void GivenOutputs::check_shape(const Entry& entry, const Shape& shape) {
  if (entry.tensor->shape() == shape) return;
  fail<InputError>("out '", *entry.name, "' must have the shape ", to_string(shape), ", but has ",
                   to_string(entry.tensor->shape()));
}

const Tensor* GivenOutputs::place_for(size_t output, const Shape& shape) const {
  if (!has(output)) return nullptr;
  check_shape(entries_[output], shape);
  return entries_[output].overlaps_input ? nullptr : entries_[output].tensor;
}

void GivenOutputs::deliver(size_t output, Tensor& result) const {
  if (!has(output)) return;
  check_shape(entries_[output], result.shape());
  Tensor given = *entries_[output].tensor;
  if (given.data() != result.data() && given.size() > 0) {
    std::memcpy(given.data(), result.data(), given.byte_size());
  }
  result = std::move(given);
}

}  // namespace dwell
