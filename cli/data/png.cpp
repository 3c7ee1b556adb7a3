#include <png.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "data/exif.h"
#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

[[noreturn]] void on_error(png_structp /*png*/, const char* message) {
  throw InputError(std::string("damaged PNG: ") + message);
}

/// libpng warns only of chunks that do not change the pixels.
void on_warning(png_structp /*png*/, const char* /*message*/) {}

void on_read(png_structp png, png_bytep out, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) on_error(png, "the file is cut short");
  std::copy_n(rest.begin(), count, out);
  rest.remove_prefix(count);
}

struct Decoder {
  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
  png_infop info = png_create_info_struct(png);
};

/// The pixels have passed their checksums by now, and only EXIF data can still change them.
void read_trailer(const Decoder& decoder) {
  constexpr png_uint_32 kExifChunk = 0x65584966;
  try {
    png_read_end(decoder.png, decoder.info);
  } catch (const InputError&) {
    const bool is_between_chunks = (png_get_io_state(decoder.png) & PNG_IO_CHUNK_HDR) != 0;
    if (!is_between_chunks && png_get_io_chunk_type(decoder.png) == kExifChunk) throw;
  }
}

std::string find_exif(const Decoder& decoder) {
  png_uint_32 size = 0;
  png_bytep data = nullptr;
  if (png_get_eXIf_1(decoder.png, decoder.info, &size, &data) == 0) return {};
  return std::string(kExifHeader).append(reinterpret_cast<const char*>(data), size);
}

}  // namespace

// libpng's simplified interface would correct gamma and blend alpha, which Pillow does not.
Image decode_png(std::string_view bytes) {
  const Decoder decoder;
  png_set_read_fn(decoder.png, &bytes, on_read);
  // Of the optional chunks, only EXIF is read. Compressed texts could unpack to gigabytes.
  png_set_keep_unknown_chunks(decoder.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(decoder.png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
  png_read_info(decoder.png, decoder.info);
  Image image(png_get_image_width(decoder.png, decoder.info),
              png_get_image_height(decoder.png, decoder.info));

  png_set_expand(decoder.png);
  png_set_strip_16(decoder.png);
  png_set_strip_alpha(decoder.png);
  png_set_gray_to_rgb(decoder.png);
  png_set_interlace_handling(decoder.png);
  png_read_update_info(decoder.png, decoder.info);

  std::vector<png_bytep> rows(image.height);
  for (int64_t y = 0; y < image.height; ++y) rows[y] = image.at(0, y);
  png_read_image(decoder.png, rows.data());
  read_trailer(decoder);
  return turn_upright(std::move(image), exif_orientation(find_exif(decoder)));
}

std::string encode_png(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB,
                .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, 0);
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.get(), 0, nullptr) ==
      0) {
    throw Error(std::string("cannot encode the picture: ") + png.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace dwell::cli
