#include "formats/onnx/tensor_data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/errors.h"
#include "formats/packed_integers.h"
#include "formats/weight_file.h"
#include "graph/tensors.h"

namespace dwell::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw tensor data is little-endian");

uint64_t byte_size(DType dtype, const Shape& shape) {
  return element_count(shape) * size_of(dtype);
}

void check_size(uint64_t bytes, DType dtype, const Shape& shape) {
  if (bytes == byte_size(dtype, shape)) return;
  fail("its ", bytes, " bytes of data do not fit ", name_of(dtype), " ", to_string(shape));
}

Tensor from_bytes(std::string_view bytes, DType dtype, const Shape& shape) {
  check_size(bytes.size(), dtype, shape);
  Tensor tensor(dtype, shape);
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  return tensor;
}

template <class Stored, class Listed>
Tensor from_list(const std::vector<Listed>& list, DType dtype, const Shape& shape) {
  check_size(list.size() * sizeof(Stored), dtype, shape);
  Tensor tensor(dtype, shape);
  std::ranges::transform(list, tensor.elements<Stored>().begin(),
                         [](Listed element) { return static_cast<Stored>(element); });
  return tensor;
}

Tensor from_typed_field(const TensorProto& proto, DType dtype, const Shape& shape) {
  switch (dtype) {
    case DType::f32: return from_list<float>(proto.float_data, dtype, shape);
    case DType::f64: return from_list<double>(proto.double_data, dtype, shape);
    // The integers are bit patterns.
    case DType::f16: return from_list<uint16_t>(proto.integer_data, dtype, shape);
    default:
      return visit_type(dtype, [&]<class Stored>(Stored) {
        return from_list<Stored>(proto.integer_data, dtype, shape);
      });
  }
}

std::optional<uint64_t> external_number(const TensorProto& proto, std::string_view key) {
  const auto entry = proto.external_data.find(key);
  if (entry == proto.external_data.end()) return {};
  const std::string_view digits = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  require(error == std::errc() && end == digits.end(), "its external ", key, " '", digits,
          "' is no number");
  return number;
}

Tensor from_external_file(const TensorProto& proto, DType dtype, const Shape& shape,
                          const ModelFile& file) {
  const auto entry = proto.external_data.find("location");
  require(entry != proto.external_data.end(), "its external data has no location");
  const std::string location(entry->second);
  const std::string_view bytes = weight_file(file, location);
  const uint64_t offset = external_number(proto, "offset").value_or(0);
  const uint64_t length = external_number(proto, "length").value_or(byte_size(dtype, shape));
  check_size(length, dtype, shape);
  require(offset <= bytes.size() && length <= bytes.size() - offset, "the weights '", location,
          "' are cut off");
  return from_bytes(bytes.substr(offset, length), dtype, shape);
}

Tensor read_as(const TensorProto& proto, DType dtype, const Shape& shape, const ModelFile& file) {
  if (proto.is_external) return from_external_file(proto, dtype, shape, file);
  if (proto.raw_data) return from_bytes(*proto.raw_data, dtype, shape);
  return from_typed_field(proto, dtype, shape);
}

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// By their codes.
constexpr auto kDataTypes = std::to_array<DataType>({
    {"undefined"},
    {"float32", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16"},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"float64", DType::f64},
    {"uint32"},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16"},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
});

}  // namespace

DType to_dtype(int64_t data_type) {
  require(data_type > 0, "the element type is missing");
  require<UnsupportedError>(data_type < std::ssize(kDataTypes), "element type ", data_type,
                            " is not supported");
  const DataType& type = kDataTypes.at(data_type);
  if (!type.dtype) fail<UnsupportedError>("the element type ", type.name, " is not supported");
  return *type.dtype;
}

int64_t to_data_type(DType dtype) {
  return std::ranges::find(kDataTypes, dtype, &DataType::dtype) - kDataTypes.begin();
}

Tensor read_tensor(const TensorProto& proto, const ModelFile& file) {
  return read_as(proto, to_dtype(proto.data_type), proto.dims, file);
}

const NarrowType* narrow_type(int64_t data_type) {
  static constexpr auto kTypes = std::to_array<NarrowType>({
      {"uint16", 4, 16, DType::i32, 0, 65535},
      {"uint4", 21, 4, DType::u8, 0, 15},
      {"int4", 22, 4, DType::i8, -8, 7},
      {"uint2", 25, 2, DType::u8, 0, 3},
      {"int2", 26, 2, DType::i8, -2, 1},
  });
  const auto found = std::ranges::find(kTypes, data_type, &NarrowType::data_type);
  return found != kTypes.end() ? &*found : nullptr;
}

Tensor read_widened_tensor(const TensorProto& proto, const ModelFile& file) {
  const NarrowType* type = narrow_type(proto.data_type);
  if (type == nullptr) return read_tensor(proto, file);
  if (type->bits < 8) {
    const Tensor bytes = read_as(proto, DType::u8, {packed_size(proto.dims, type->bits)}, file);
    return unpack_integers(bytes.elements<uint8_t>(), type->bits, type->held_as, proto.dims);
  }
  const Tensor stored = read_as(proto, DType::i16, proto.dims, file);
  Tensor wide(type->held_as, proto.dims);
  std::ranges::copy(stored.elements<uint16_t>(), wide.elements<int32_t>().begin());
  return wide;
}

}  // namespace dwell::onnx
