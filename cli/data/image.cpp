#include "data/image.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "runtime/framing.h"

namespace dwell::cli {
namespace {

constexpr int kUpright = 1;

int orientation_of(std::string_view exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              static_cast<unsigned>(exif.size())),
      exif_data_unref);
  if (!data) return kUpright;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Image::Image(int64_t columns, int64_t rows) : width(columns), height(rows) {
  check_image_size("the image", width, height);
  pixels = std::make_unique_for_overwrite<uint8_t[]>(width * height * 3);
}

Image turn_upright(Image image, std::string_view exif) {
  const int tag = orientation_of(exif);
  if (tag <= kUpright || tag > 8) return image;
  const bool mirror_x = tag == 2 || tag == 3 || tag == 7 || tag == 8;
  const bool mirror_y = tag == 3 || tag == 4 || tag == 6 || tag == 7;
  const bool transpose = tag >= 5;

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
