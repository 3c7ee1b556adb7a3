#include "data/image.h"

#include <algorithm>
#include <array>
#include <memory>

#include "data/exif.h"
#include "vision/framing.h"

namespace dwell::cli {
namespace {

using namespace std::string_view_literals;

bool is_tiff(std::string_view bytes) {
  // The second pair is BigTIFF's.
  return std::ranges::count(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                            bytes.substr(0, 4)) > 0;
}

}  // namespace

std::optional<Image> decode_image(std::string_view bytes) {
  if (bytes.starts_with("\xff\xd8\xff")) return decode_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("RIFF") && bytes.substr(0, 12).ends_with("WEBP")) return decode_webp(bytes);
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  if (is_tiff(bytes)) return decode_tiff(bytes);
  return std::nullopt;
}

Image::Image(int64_t columns, int64_t rows) : width(columns), height(rows) {
  check_image_size("the image", width, height);
  pixels = std::make_unique_for_overwrite<uint8_t[]>(width * height * 3);
}

Image turn_upright(Image image, int orientation) {
  if (orientation <= kUpright || orientation > 8) return image;
  const bool mirror_x =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirror_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transpose = orientation >= 5;

  Image upright = transpose ? Image(image.height, image.width) : Image(image.width, image.height);
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width; ++x) {
      const uint8_t* pixel =
          image.at(mirror_x ? image.width - 1 - x : x, mirror_y ? image.height - 1 - y : y);
      std::copy_n(pixel, 3, transpose ? upright.at(y, x) : upright.at(x, y));
    }
  }
  return upright;
}

}  // namespace dwell::cli
