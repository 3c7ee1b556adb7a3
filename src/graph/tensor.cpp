#include "dwell/tensor.h"

#include <array>
#include <new>
#include <utility>

#include "base/alignment.h"
#include "base/errors.h"
#include "base/limits.h"
#include "graph/shape.h"
#include "platform/pages.h"

namespace dwell {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t size;
};

constexpr std::array<TypeFacts, 9> kTypes = {{{"float32", 4},
                                              {"float16", 2},
                                              {"float64", 8},
                                              {"int8", 1},
                                              {"uint8", 1},
                                              {"int16", 2},
                                              {"int32", 4},
                                              {"int64", 8},
                                              {"bool", 1}}};

}  // namespace

std::string_view name_of(DType dtype) { return kTypes.at(static_cast<size_t>(dtype)).name; }
size_t size_of(DType dtype) { return kTypes.at(static_cast<size_t>(dtype)).size; }

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  // Faulting in small pages one by one takes longer than filling them.
  const bool huge = std::cmp_greater_equal(byte_size(), kHugePage);
  const std::align_val_t alignment{huge ? size_t{kHugePage} : size_t{kCacheLine}};
  const auto bytes = static_cast<int64_t>(byte_size());
  MemoryLimit::claim(bytes);
  data_ = {::operator new(byte_size(), alignment), [alignment, bytes](void* data) {
             ::operator delete(data, alignment);
             MemoryLimit::release(bytes);
           }};
  if (huge) advise_huge_pages(data(), byte_size());
}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<void> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(std::move(data)) {}

Tensor Tensor::borrow(DType dtype, Shape shape, const void* data) {
  const std::shared_ptr<void> no_owner;
  return {dtype, std::move(shape), std::shared_ptr<void>(no_owner, const_cast<void*>(data))};
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor result(dtype_, std::move(shape), data_);
  if (result.size_ != size_) {
    fail<InputError>("cannot reshape ", to_string(shape_), " to ", to_string(result.shape_));
  }
  return result.on_cuda(cuda_index_);
}

Tensor Tensor::on_cuda(int index) const {
  Tensor result = *this;
  result.cuda_index_ = index;
  return result;
}

}  // namespace dwell
