// Making and reading tensors whose element type is known only at run time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <string_view>
#include "base/errors.h"
#include "dwell/tensor.h"
#include "graph/shape.h"

namespace dwell {

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::f32;
  if constexpr (std::is_same_v<T, double>) return DType::f64;
  if constexpr (std::is_same_v<T, int8_t>) return DType::i8;
  if constexpr (std::is_same_v<T, uint8_t>) return DType::u8;
  if constexpr (std::is_same_v<T, int16_t>) return DType::i16;
  if constexpr (std::is_same_v<T, int32_t>) return DType::i32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::i64;
}

constexpr bool is_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::f64;
}
constexpr bool is_8bit(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

/// Calls `visitor` with a zero of the C++ type of `dtype`. Booleans are bytes.
template <class Visitor>
decltype(auto) visit_type(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::f32: return visitor(float{});
    case DType::f64: return visitor(double{});
    case DType::i8: return visitor(int8_t{});
    case DType::u8:
    case DType::boolean: return visitor(uint8_t{});
    case DType::i16: return visitor(int16_t{});
    case DType::i32: return visitor(int32_t{});
    case DType::i64: return visitor(int64_t{});
    case DType::f16: break;
  }
  fail<UnsupportedError>("arithmetic on ", name_of(dtype), " is not supported");
}

template <class T>
Tensor make_tensor(Shape shape, const std::vector<T>& elements) {
  Tensor tensor(dtype_of<T>(), std::move(shape));
  require(tensor.size() == elements.size(), elements.size(), " elements do not fill the shape ",
          to_string(tensor.shape()));
  std::ranges::copy(elements, tensor.elements<T>().begin());
  return tensor;
}

/// A tensor of rank 1.
template <class T>
Tensor make_tensor(const std::vector<T>& elements) {
  return make_tensor({static_cast<int64_t>(elements.size())}, elements);
}

template <class T>
Tensor make_scalar(T element) {
  return make_tensor<T>({}, {element});
}

inline Tensor make_zeros(DType dtype, Shape shape) {
  Tensor zeros(dtype, std::move(shape));
  std::fill_n(static_cast<std::byte*>(zeros.data()), zeros.byte_size(), std::byte{0});
  return zeros;
}

inline std::string_view raw_bytes(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
}

/// The elements, each converted to `T`.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  return visit_type(tensor.dtype(), [&]<class Stored>(Stored) {
    const auto elements = tensor.elements<Stored>();
    return std::vector<T>(elements.begin(), elements.end());
  });
}

}  // namespace dwell
