#include "data/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "dwell/error.h"

namespace dwell::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr std::array<TypeCode, 9> kTypeCodes = {{{"f4", DType::f32},
                                                 {"f2", DType::f16},
                                                 {"f8", DType::f64},
                                                 {"i1", DType::i8},
                                                 {"u1", DType::u8},
                                                 {"i2", DType::i16},
                                                 {"i4", DType::i32},
                                                 {"i8", DType::i64},
                                                 {"b1", DType::boolean}}};

constexpr size_t kAlignment = 64;
/// NumPy's own limit.
constexpr size_t kMostAxes = 64;
/// What version 1 can hold. Only records need more.
constexpr size_t kLongestHeader = 65535;

[[noreturn]] void damaged(const std::string& cause) {
  throw InputError("damaged .npy file: " + cause);
}

std::string_view take(std::string_view& rest, size_t count) {
  if (count > rest.size()) damaged("it is cut short");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

void skip(std::string_view& rest, std::string_view characters) {
  rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
}

std::string_view take_header(std::string_view& rest) {
  take(rest, kNpyMagic.size());
  const int version = static_cast<uint8_t>(take(rest, 2).front());
  if (version < 1 || version > 3) damaged("unknown version " + std::to_string(version));
  uint32_t length = 0;
  std::ranges::copy(take(rest, version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  if (length > kLongestHeader) damaged("the header is too long");
  return take(rest, length);
}

/// The header from the start of a key's value onwards.
std::string_view value_of(std::string_view header, const std::string& key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) damaged("the header has no '" + key + "'");
  header.remove_prefix(at + key.size());
  skip(header, "'\"");
  skip(header, " :");
  return header;
}

struct Element {
  DType dtype;
  bool big_endian;
};

Element parse_element(std::string_view value) {
  skip(value, "'\"");
  const std::string_view description = value.substr(0, value.find_first_of("'\""));
  std::string_view code = description;
  skip(code, "<>|=");
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found == kTypeCodes.end()) {
    const std::string what = code == "O"             ? "Python objects"
                             : code.starts_with('[') ? "records"
                                                     : "type '" + std::string(description) + "'";
    throw InputError("arrays of " + what + " are not supported");
  }
  return {.dtype = found->dtype, .big_endian = description.starts_with('>')};
}

Shape parse_shape(std::string_view value) {
  if (take(value, 1) != "(") damaged("the shape is not a tuple");
  Shape shape;
  // Python 2 wrote an L after a long integer.
  for (skip(value, " "); !value.starts_with(')'); skip(value, "L, ")) {
    int64_t size = 0;
    const auto [stop, error] = std::from_chars(value.data(), value.data() + value.size(), size);
    if (error != std::errc() || size < 0) damaged("the shape does not hold sizes");
    if (shape.size() == kMostAxes) damaged("the shape has too many axes");
    value.remove_prefix(stop - value.data());
    shape.push_back(size);
  }
  return shape;
}

/// The other axes of an empty array count too, as its pitches are their products.
size_t byte_count(const Shape& shape, DType dtype) {
  size_t count = size_of(dtype);
  for (const size_t size : shape) {
    if (size > kMostArrayBytes / count) {
      throw InputError("the array is larger than the limit of " +
                       std::to_string(kMostArrayBytes >> 30) + " GiB");
    }
    count *= std::max<size_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

/// The row-major position of the element that is at `index` in Fortran order.
size_t row_major(size_t index, const Shape& shape) {
  size_t position = 0;
  for (const size_t size : shape) {
    position = position * size + index % size;
    index /= size;
  }
  return position;
}

}  // namespace

Tensor decode_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const Element element = parse_element(value_of(header, "descr"));
  const Shape shape = parse_shape(value_of(header, "shape"));
  const std::string_view order = value_of(header, "fortran_order");
  const bool fortran = order.starts_with("True");
  if (!fortran && !order.starts_with("False")) damaged("fortran_order is not True or False");
  const std::string_view data = take(bytes, byte_count(shape, element.dtype));

  Tensor tensor(element.dtype, shape);
  const size_t size = size_of(element.dtype);
  for (size_t index = 0; index < tensor.size(); ++index) {
    const size_t position = fortran ? row_major(index, shape) : index;
    char* const target = static_cast<char*>(tensor.data()) + position * size;
    std::copy_n(&data[index * size], size, target);
    if (element.big_endian) std::reverse(target, target + size);
    if (element.dtype == DType::boolean && *target != 0) *target = 1;
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  if (tensor.shape().size() > kMostAxes) throw InputError("a .npy file cannot hold so many axes");
  std::string header = "{'descr': '<";
  header += std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype)->code;
  header += "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : tensor.shape()) header += std::to_string(size) + ",";
  header += ")}";

  std::string bytes(kNpyMagic);
  bytes += {1, 0};
  const size_t header_start = bytes.size() + sizeof(uint16_t);
  header.append(kAlignment - 1 - (header_start + header.size()) % kAlignment, ' ') += '\n';
  bytes += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return bytes.append(header).append(static_cast<const char*>(tensor.data()), tensor.byte_size());
}

}  // namespace dwell::cli
