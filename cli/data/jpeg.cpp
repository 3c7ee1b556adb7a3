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

#include "data/exif.h"
#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

struct JpegState {
  std::string_view bytes;
  std::string_view exif;
  /// Whether the file ended before its end marker.
  bool ran_out = false;
  bool has_scans_out_of_order = false;
};

JpegState& state_of(j_decompress_ptr decoder) {
  return *static_cast<JpegState*>(decoder->client_data);
}

[[noreturn]] void cut_short() { throw InputError("damaged JPEG: the file is cut short"); }

[[noreturn]] void on_error(j_common_ptr decoder) {
  if (state_of(reinterpret_cast<j_decompress_ptr>(decoder)).ran_out) cut_short();
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  throw InputError(std::string("damaged JPEG: ") + message.data());
}

/// Whether the bytes that libjpeg skipped on its way to a marker leave the pixels whole. Any others
/// that are left over from a scan show that its codes were misread.
bool skipped_only_padding(j_decompress_ptr decoder) {
  if (decoder->input_scan_number == 0) return true;
  // Cameras pad with zeros. If many more than were skipped come before, they were read as pixels.
  constexpr size_t kReadAhead = 16;
  const JpegState& state = state_of(decoder);
  std::string_view before = state.bytes;
  if (!state.ran_out) before.remove_suffix(decoder->src->bytes_in_buffer);
  const size_t zeros = before.size() - 1 - before.find_last_not_of('\0');
  const auto skipped = static_cast<size_t>(decoder->err->msg_parm.i[0]);
  return zeros >= skipped && zeros <= skipped + kReadAhead;
}

/// libjpeg only warns when it makes pixels up.
void on_warning(j_common_ptr common, int level) {
  if (level >= 0) return;
  auto* const decoder = reinterpret_cast<j_decompress_ptr>(common);
  switch (common->err->msg_code) {
    // Odd fields in the headers of good photos.
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return;
    // libjpeg adds an end marker, and warns again if that comes within a scan.
    case JWRN_JPEG_EOF: state_of(decoder).ran_out = true; return;
    case JWRN_BOGUS_PROGRESSION: state_of(decoder).has_scans_out_of_order = true; return;
    case JWRN_EXTRANEOUS_DATA:
      if (skipped_only_padding(decoder)) return;
      [[fallthrough]];
    default: on_error(common);
  }
}

/// Without an end marker, the file may have been cut between two scans.
bool has_all_scans(const jpeg_decompress_struct& decoder) {
  // An arithmetic code may end anywhere, so nothing shows a cut.
  if (decoder.arith_code != FALSE) return false;
  for (int component = 0; component < decoder.num_components; ++component) {
    if (decoder.comp_info[component].quant_table == nullptr) return false;
    if (decoder.progressive_mode == FALSE) continue;
    const std::span missing_bits(decoder.coef_bits[component]);
    if (std::ranges::count(missing_bits, 0) != DCTSIZE2) return false;
  }
  return true;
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
  if (length > rest.size()) cut_short();
  const std::string_view data(reinterpret_cast<const char*>(rest.data()) + 2, length - 2);
  std::string_view& exif = state_of(decoder).exif;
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
  JpegState state{bytes};
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors), .client_data = &state};
  errors.error_exit = on_error;
  errors.emit_message = on_warning;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> cleanup(
      &decoder, jpeg_destroy_decompress);

  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  decoder.progress = &progress;
  jpeg_set_marker_processor(&decoder, JPEG_APP0 + 1, on_app1_marker);
  jpeg_read_header(&decoder, TRUE);
  Image image(decoder.image_width, decoder.image_height);
  const bool has_inks = decoder.num_components == 4;
  decoder.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;

  // This reads all the scans, if there are several.
  jpeg_start_decompress(&decoder);
  if (state.has_scans_out_of_order) throw InputError("damaged JPEG: its scans are out of order");
  std::vector<uint8_t> inks(has_inks ? 4 * image.width : 0);
  for (int64_t y = 0; y < image.height; ++y) {
    uint8_t* row = has_inks ? inks.data() : image.at(0, y);
    jpeg_read_scanlines(&decoder, &row, 1);
    if (has_inks) inks_to_rgb(inks, image.at(0, y));
  }
  const bool is_whole = has_all_scans(decoder);
  jpeg_finish_decompress(&decoder);
  if (state.ran_out && !is_whole) cut_short();
  return turn_upright(std::move(image), exif_orientation(state.exif));
}

}  // namespace dwell::cli
