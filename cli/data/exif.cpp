// An EXIF block is a TIFF file without pixels. libtiff refuses a directory that is cut short or
// miscounted, though its orientation may be whole, so that one tag is looked up here.
#include "data/exif.h"

#include <tiff.h>

#include <cstdint>
#include <optional>

namespace dwell::cli {
namespace {

constexpr uint64_t kTiffHeaderBytes = 8;
/// An entry is a tag and a type of two bytes each, then a count and a value of four.
constexpr uint64_t kEntryBytes = 12;

struct ExifBlock {
  bool holds(uint64_t offset, uint64_t size) const { return offset + size <= bytes.size(); }

  uint64_t number(uint64_t offset, uint64_t size) const {
    const bool is_big_endian = bytes.starts_with("MM");
    uint64_t value = 0;
    for (uint64_t byte = 0; byte < size; ++byte) {
      const char next = bytes[offset + (is_big_endian ? byte : size - 1 - byte)];
      value = value << 8 | static_cast<uint8_t>(next);
    }
    return value;
  }

  std::string_view bytes;
};

/// 0 for a type that is no integer. The standard asks for a short, but writers use them all.
uint64_t integer_bytes(uint64_t type) {
  if (type == TIFF_BYTE || type == TIFF_SBYTE) return 1;
  if (type == TIFF_SHORT || type == TIFF_SSHORT) return 2;
  return type == TIFF_LONG || type == TIFF_SLONG ? 4 : 0;
}

/// An entry's first integer, as a short.
std::optional<uint16_t> first_short(const ExifBlock& block, uint64_t entry) {
  const uint64_t size = integer_bytes(block.number(entry + 2, 2));
  const uint64_t total = size * block.number(entry + 4, 4);
  // Values that do not fit the entry lie where it points.
  const uint64_t offset = total <= 4 ? entry + 8 : block.number(entry + 8, 4);
  if (total == 0 || !block.holds(offset, total)) return std::nullopt;
  return static_cast<uint16_t>(block.number(offset, size));
}

}  // namespace

int exif_orientation(std::string_view exif) {
  if (!exif.starts_with(kExifHeader)) return kUpright;
  const ExifBlock block{exif.substr(kExifHeader.size())};
  const bool has_byte_order = block.bytes.starts_with("II") || block.bytes.starts_with("MM");
  if (!has_byte_order || !block.holds(0, kTiffHeaderBytes) ||
      block.number(2, 2) != TIFF_VERSION_CLASSIC) {
    return kUpright;
  }
  const uint64_t directory = block.number(4, 4);
  if (!block.holds(directory, 2)) return kUpright;

  const uint64_t first = directory + 2;
  const uint64_t end = first + block.number(directory, 2) * kEntryBytes;
  for (uint64_t entry = first; entry < end && block.holds(entry, kEntryBytes);
       entry += kEntryBytes) {
    if (block.number(entry, 2) != TIFFTAG_ORIENTATION) continue;
    if (const std::optional<uint16_t> orientation = first_short(block, entry)) return *orientation;
  }
  return kUpright;
}

}  // namespace dwell::cli
