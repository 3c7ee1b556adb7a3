// Tensors, and what a model says of those that it takes and gives.
#include <array>
#include <cstdint>
#include <variant>

#include "boundary.h"

using namespace dwell;
using namespace dwell::c;

namespace {

/// By `dwell_dtype`, whose numbers must stay even if those of `DType` change.
constexpr std::array kDTypes = {DType::f32, DType::f16, DType::f64, DType::i8,     DType::u8,
                                DType::i16, DType::i32, DType::i64, DType::boolean};

dwell_dtype code_of(DType dtype) {
  return static_cast<dwell_dtype>(std::ranges::find(kDTypes, dtype) - kDTypes.begin());
}

DType dtype_of(dwell_dtype code) {
  if (code < 0 || code >= std::ssize(kDTypes))
    refuse("dtype", "is unknown: " + std::to_string(code));
  return kDTypes[code];
}

/// The engine blames an impossible shape on a model, but this one is the caller's.
Tensor borrowed(DType dtype, Shape shape, const void* data) {
  try {
    return Tensor::borrow(dtype, std::move(shape), data);
  } catch (const Error& error) {
    refuse("shape", std::string("is impossible: ") + error.what());
  }
}

}  // namespace

dwell_status dwell_tensor_borrow(dwell_dtype dtype, const int64_t* shape, size_t rank,
                                 const void* data, size_t bytes, dwell_tensor** tensor) {
  return create(tensor, "tensor", [&] {
    const std::span memory = array(static_cast<const std::byte*>(data), bytes, "data");
    Tensor result = borrowed(dtype_of(dtype), copied(shape, rank, "shape"), memory.data());
    if (bytes != result.byte_size()) {
      refuse("bytes", "is " + std::to_string(bytes) + ", but the shape and type need " +
                          std::to_string(result.byte_size()));
    }
    if (reinterpret_cast<uintptr_t>(data) % size_of(result.dtype()) != 0) {
      refuse("data", "is not aligned for " + std::string(name_of(result.dtype())));
    }
    return result;
  });
}

void dwell_tensor_free(dwell_tensor* tensor) { destroy(tensor); }

dwell_status dwell_tensor_dtype(const dwell_tensor* tensor, dwell_dtype* dtype) {
  return guarded([&] { required(dtype, "dtype") = code_of(unwrap(tensor, "tensor").dtype()); });
}

dwell_status dwell_tensor_shape(const dwell_tensor* tensor, const int64_t** shape, size_t* rank) {
  return guarded([&] {
    const Shape& sizes = unwrap(tensor, "tensor").shape();
    required(shape, "shape") = sizes.data();
    required(rank, "rank") = sizes.size();
  });
}

dwell_status dwell_tensor_data(const dwell_tensor* tensor, const void** data, size_t* bytes) {
  return guarded([&] {
    const Tensor& elements = unwrap(tensor, "tensor");
    required(data, "data") = elements.data();
    required(bytes, "bytes") = elements.byte_size();
  });
}

dwell_status dwell_tensor_info_name(const dwell_tensor_info* info, const char** name) {
  return guarded([&] { required(name, "name") = unwrap(info, "info").name.c_str(); });
}

dwell_status dwell_tensor_info_dtype(const dwell_tensor_info* info, dwell_dtype* dtype) {
  return guarded([&] { required(dtype, "dtype") = code_of(unwrap(info, "info").dtype); });
}

dwell_status dwell_tensor_info_rank(const dwell_tensor_info* info, size_t* rank) {
  return guarded([&] { required(rank, "rank") = unwrap(info, "info").shape.size(); });
}

dwell_status dwell_tensor_info_dimension(const dwell_tensor_info* info, size_t axis, int64_t* size,
                                         const char** name) {
  return guarded([&] {
    const Dimension& dimension = element(unwrap(info, "info").shape, axis, "axis");
    const auto* free_name = std::get_if<std::string>(&dimension);
    required(size, "size") = free_name == nullptr ? std::get<int64_t>(dimension) : -1;
    required(name, "name") = free_name == nullptr ? nullptr : free_name->c_str();
  });
}

dwell_status dwell_tensor_info_quantization(const dwell_tensor_info* info, const float** scales,
                                            const int32_t** zero_points, size_t* count,
                                            int32_t* axis) {
  return guarded([&] {
    const std::optional<Quantization>& pairs = unwrap(info, "info").quantization;
    required(scales, "scales") = pairs ? pairs->scales.data() : nullptr;
    required(zero_points, "zero_points") = pairs ? pairs->zero_points.data() : nullptr;
    required(count, "count") = pairs ? pairs->scales.size() : 0;
    required(axis, "axis") = pairs ? pairs->axis : 0;
  });
}
