// Photos are decoded to upright 8-bit RGB. Each conversion gives the same bytes as Pillow's,
// because that is what most networks were trained and checked with.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace dwell::cli {

struct Image {
  /// Refuses a size that is empty, or too large for a real photo.
  Image(int64_t columns, int64_t rows);

  uint8_t* at(int64_t x, int64_t y) const { return &pixels[(y * width + x) * 3]; }

  int64_t width;
  int64_t height;
  /// Uninitialised, so that a size which the file only claims takes no memory.
  std::unique_ptr<uint8_t[]> pixels;
};

inline bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xff\xd8\xff"); }
inline bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
Image decode_jpeg(std::string_view bytes);
/// Drops alpha, and keeps the high byte of 16-bit samples.
Image decode_png(std::string_view bytes);
std::string encode_png(const Image& image);

/// How a block of EXIF data starts.
inline constexpr std::string_view kExifHeader("Exif\0\0", 6);
/// Applies the orientation tag of a block of EXIF data, if it has one.
Image turn_upright(Image image, std::string_view exif);

}  // namespace dwell::cli
