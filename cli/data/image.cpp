#include "data/image.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <memory>

#include "vision/framing.h"

namespace dwell::cli {
namespace {

using namespace std::string_view_literals;

constexpr int kUpright = 1;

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

int exif_orientation(std::string_view exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              static_cast<unsigned>(exif.size())),
      exif_data_unref);
  if (!data) return kUpright;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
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
