#include "formats/openvino/weights.h"

#include <algorithm>
#include <array>

#include "formats/weight_file.h"
#include "graph/shape.h"

namespace dwell::openvino {

DType to_dtype(std::string_view name) {
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, DType>>({
      {"f32", DType::f32},
      {"FP32", DType::f32},
      {"f16", DType::f16},
      {"FP16", DType::f16},
      {"f64", DType::f64},
      {"FP64", DType::f64},
      {"i8", DType::i8},
      {"u8", DType::u8},
      {"i16", DType::i16},
      {"i32", DType::i32},
      {"i64", DType::i64},
      {"boolean", DType::boolean},
      {"BOOL", DType::boolean},
  });
  for (const auto& [spelling, dtype] : kTypes) {
    if (equal_ignoring_case(name, spelling)) return dtype;
  }
  fail<UnsupportedError>("the type '", name, "' is not supported");
}

std::string Weights::file_name() const {
  return std::filesystem::path(model_.name).replace_extension(".bin").string();
}

Tensor Weights::read(const Blob& blob, std::optional<Shape> shape) const {
  // OpenVINO's own tools write some lists of axes as unsigned.
  const bool is_u64 = equal_ignoring_case(blob.precision, "u64");
  const DType dtype = is_u64 ? DType::i64 : to_dtype(blob.precision);
  const auto width = static_cast<int64_t>(size_of(dtype));
  require(blob.offset >= 0 && blob.size >= 0, "its data has a negative offset or size");
  if (!shape) shape = Shape{blob.size / width};
  // OpenVINO stores a byte for a tensor that has no elements.
  if (std::ranges::count(*shape, 0) > 0 && is_static(*shape)) return {dtype, *std::move(shape)};
  require(is_static(*shape) && element_count(*shape) * width == blob.size, blob.size,
          " bytes do not make a ", name_of(dtype), " tensor of ", to_string(*shape));
  const std::string_view file = weight_file(model_, file_name());
  require(blob.size <= std::ssize(file) - blob.offset, "the weights '", file_name(),
          "' are cut off: they have ", file.size(), " bytes, and ", blob.size,
          " are needed at offset ", blob.offset);
  Tensor tensor(dtype, *std::move(shape));
  std::ranges::copy(file.substr(blob.offset, blob.size), static_cast<char*>(tensor.data()));
  const auto fits = [](int64_t element) { return element >= 0; };
  require<UnsupportedError>(!is_u64 || std::ranges::all_of(tensor.elements<int64_t>(), fits),
                            "a u64 of 2^63 or more is not supported");
  return tensor;
}

}  // namespace dwell::openvino
