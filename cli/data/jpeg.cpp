#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

// jpeglib.h needs <cstdio> before it.
#include <jerror.h>
#include <jpeglib.h>

#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

[[noreturn]] void on_error(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  throw InputError(std::string("damaged JPEG: ") + message.data());
}

/// libjpeg only warns when it makes pixels up. Its other warnings are common in good photos.
void on_warning(j_common_ptr decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE) {
    on_error(decoder);
  }
}

/// A scan of a few bytes costs a pass over the whole image. Encoders write about ten.
void limit_scans(j_common_ptr decoder) {
  constexpr int kMostScans = 100;
  if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > kMostScans) {
    throw InputError("the JPEG has more than " + std::to_string(kMostScans) + " scans");
  }
}

/// Keeps the first block of EXIF data. libjpeg's own list of markers takes quadratic time to build.
boolean on_app1_marker(j_decompress_ptr decoder) {
  const jpeg_source_mgr& source = *decoder->src;
  const std::span rest(source.next_input_byte, source.bytes_in_buffer);
  const size_t length = rest.size() < 2 ? 2 : std::max(256 * rest[0] + rest[1], 2);
  if (length > rest.size()) throw InputError("damaged JPEG: the file is cut short");
  const std::string_view data(reinterpret_cast<const char*>(rest.data()) + 2, length - 2);
  auto& exif = *static_cast<std::string_view*>(decoder->client_data);
  if (exif.empty() && data.starts_with(kExifHeader)) exif = data;
  source.skip_input_data(decoder, static_cast<long>(length));
  return TRUE;
}

/// By Adobe's convention the inks are stored inverted, so 255 means none.
void inks_to_rgb(const std::vector<uint8_t>& inks, uint8_t* rgb) {
  for (size_t pixel = 0; pixel < inks.size(); pixel += 4) {
    for (size_t channel = 0; channel < 3; ++channel) {
      *rgb++ = static_cast<uint8_t>((inks[pixel + channel] * inks[pixel + 3] + 127) / 255);
    }
  }
}

}  // namespace

Image decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors)};
  errors.error_exit = on_error;
  errors.emit_message = on_warning;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> cleanup(
      &decoder, jpeg_destroy_decompress);

  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  decoder.progress = &progress;
  std::string_view exif;
  decoder.client_data = &exif;
  jpeg_set_marker_processor(&decoder, JPEG_APP0 + 1, on_app1_marker);
  jpeg_read_header(&decoder, TRUE);
  Image image(decoder.image_width, decoder.image_height);
  const bool has_inks = decoder.num_components == 4;
  decoder.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;

  jpeg_start_decompress(&decoder);
  std::vector<uint8_t> inks(has_inks ? 4 * image.width : 0);
  for (int64_t y = 0; y < image.height; ++y) {
    uint8_t* row = has_inks ? inks.data() : image.at(0, y);
    jpeg_read_scanlines(&decoder, &row, 1);
    if (has_inks) inks_to_rgb(inks, image.at(0, y));
  }
  return turn_upright(std::move(image), exif);
}

}  // namespace dwell::cli
