#include "cpu/kernels/integer_product.h"

#include <algorithm>
#include <numeric>

#include "base/alignment.h"
#include "ops/math/matmul.h"
#include "ops/rules.h"

namespace dwell::cpu {

IntegerProduct::IntegerProduct(const MatrixFormat& format, const CopyRoutines& copy,
                               const Node& matmul, Product::Side depth, Product::Side columns)
    : routines_(format.routines),
      steps_(static_cast<int32_t>(ceil_div(depth.size, format.depth()))),
      summed_bytes_(static_cast<int32_t>(depth.size * 4 / format.depth())),
      block_(Product::kMostRows) {
  std::iota(block_.begin(), block_.end(), 0);
  const MatMul& op = *matmul.as<MatMul>();
  const float unit = op.unit(*matmul.inputs[0], *matmul.inputs[1]);
  packing_ = {.row_pitch = columns.pitch == 1 ? depth.pitch : columns.size,
              .rows = depth.size,
              .columns = columns.size,
              .zero_point = per_tensor(*matmul.inputs[1]).zero_point,
              .input_zero_point = per_tensor(*matmul.inputs[0]).zero_point,
              .input_offset = static_cast<int32_t>(facts_of(format.target).input_offset()),
              .scale = op.output_quantization ? std::min(unit, kLargestUsefulScale) : unit,
              .strip_pitch = format.strip_bytes(steps_ * format.depth())};
  work_offset_ =
      round_up(ceil_div(columns.size, format.lanes()) * packing_.strip_pitch, kCacheLine);
  work_bytes_ = Product::kMostRows * (steps_ + 1) * 4;
  if (columns.pitch != 1) {
    const Extents shape = {depth.size, columns.size};
    turner_.emplace(copy, Descriptor{DType::u8, shape, {depth.pitch, columns.pitch}},
                    Descriptor::dense(DType::u8, shape, Layout::planar));
    work_bytes_ = std::max(work_bytes_, depth.size * columns.size);
  }
  finish_.channels = static_cast<int>(columns.size);
  finish_.may_overflow = unit > kLargestSafeScale;
  finish_.dequantizes = !op.output_quantization;
  if (op.output_quantization) finish_.zero_point = op.output_quantization->zero_points[0];
}

void IntegerProduct::pack(const std::byte* right, std::byte* packed) const {
  if (turner_) turner_->run(right, packed + work_offset_);
  BytePacking packing = packing_;
  packing.matrix = reinterpret_cast<const uint8_t*>(turner_ ? packed + work_offset_ : right);
  packing.strips = packed;
  routines_.pack_bytes(packing);
}

void IntegerProduct::multiply(Matrix left, int64_t rows, std::byte* packed, Matrix result) const {
  // A last step may reach past its row, so the rows are copied. That widens them too, if need be.
  const Segment segment = {packed + work_offset_, int64_t{steps_} * 4, steps_, summed_bytes_};
  routines_.stage({.from = left.data,
                   .from_pitch = left.row_pitch,
                   .to = packed + work_offset_,
                   .to_pitch = segment.pixel_pitch,
                   .pixels = rows,
                   .count = packing_.rows});
  MatrixBlock block{
      .segments = &segment,
      .segment_count = 1,
      .pixels = block_.data(),
      .pixel_count = rows,
      .weights = packed,
      .strip_pitch = packing_.strip_pitch,
      .pixel_sums = reinterpret_cast<int32_t*>(packed + work_offset_) + (rows * steps_),
      .finish = finish_};
  block.finish.output = result.data;
  block.finish.output_pitch = result.row_pitch;
  routines_.sum_pixels(block);
  routines_.multiply(block);
}

}  // namespace dwell::cpu
