#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace dwell {

enum class DType : uint8_t { f32, f16, f64, i8, u8, i16, i32, i64, boolean };

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);
size_t size_of(DType dtype);

using Shape = std::vector<int64_t>;

/// real = (stored - zero_point) * scale, with one pair in all or one for each index of `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

/// A dense, row-major array. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates elements and leaves them uninitialised.
  Tensor(DType dtype, Shape shape);
  /// Shares `data`, which must hold the whole array and be aligned for `dtype`.
  Tensor(DType dtype, Shape shape, std::shared_ptr<void> data);
  /// Refers to memory that the caller keeps alive. Dwell never writes to an input.
  static Tensor borrow(DType dtype, Shape shape, const void* data);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t size() const { return size_; }
  size_t byte_size() const { return size_ * size_of(dtype_); }
  void* data() { return data_.get(); }
  const void* data() const { return data_.get(); }

  /// The elements, where `T` is the C++ type of `dtype()`.
  template <class T>
  std::span<T> elements() {
    return {static_cast<T*>(data()), size_};
  }
  template <class T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data()), size_};
  }

  /// The same elements under a shape of equal size.
  Tensor reshaped(Shape shape) const;

  /// The same tensor, where `data()` is an address on this CUDA device. A run waits for what has
  /// been queued on the device's legacy default stream, and for no other: have that stream wait for
  /// the one that writes the elements. A model that is given such an input leaves its outputs on
  /// the device too. They are complete, and may be dropped while any stream still reads them.
  Tensor on_cuda(int index) const;
  bool is_on_cuda() const { return cuda_index_ >= 0; }
  /// -1 in the host's memory.
  int cuda_index() const { return cuda_index_; }

 private:
  DType dtype_ = DType::f32;
  int cuda_index_ = -1;
  Shape shape_ = {0};
  size_t size_ = 0;
  std::shared_ptr<void> data_;
};

}  // namespace dwell
