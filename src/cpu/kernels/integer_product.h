// `Product` for two matrices of quantized bytes, on the 8-bit convolutions' routine.
#pragma once

#include <optional>
#include <vector>

#include "cpu/conv/matrix_input.h"
#include "cpu/kernels/product.h"

namespace dwell::cpu {

class IntegerProduct {
 public:
  /// Longer sums could overflow.
  static constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);

  IntegerProduct(const MatrixFormat& format, const CopyRoutines& copy, const Node& matmul,
                 Product::Side depth, Product::Side columns);

  /// With the room that `pack` and `multiply` work in.
  int64_t packed_bytes() const { return work_offset_ + work_bytes_; }
  void pack(const std::byte* right, std::byte* packed) const;
  /// For at most `Product::kMostRows`.
  void multiply(Matrix left, int64_t rows, std::byte* packed, Matrix result) const;

 private:
  MatrixRoutines routines_;
  BytePacking packing_;
  /// Makes the right matrix's columns adjacent, if they are not.
  std::optional<Copier> turner_;
  Finish finish_;
  int32_t steps_;
  int32_t summed_bytes_;
  int64_t work_offset_;
  int64_t work_bytes_;
  std::vector<int32_t> block_;
};

}  // namespace dwell::cpu
