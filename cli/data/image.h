// Photos are decoded to upright 8-bit RGB. Each conversion follows Pillow's, because
// that is what most networks were trained and checked with.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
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

/// Knows the format by the contents. Nothing if it is none of those below.
std::optional<Image> decode_image(std::string_view bytes);

// Each drops alpha, scales 16-bit samples down, and takes the first of several pictures. Damaged
// pixels are an error.
Image decode_jpeg(std::string_view bytes);
Image decode_png(std::string_view bytes);
Image decode_webp(std::string_view bytes);
Image decode_bmp(std::string_view bytes);
Image decode_tiff(std::string_view bytes);

std::string encode_png(const Image& image);

/// `orientation` is the value of that tag in EXIF and TIFF.
Image turn_upright(Image image, int orientation);

}  // namespace dwell::cli
