#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "data/files.h"
#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

struct TiffSource {
  std::string_view bytes;
  toff_t position = 0;
  /// The first that libtiff reported.
  std::string error;
};

using Tiff = std::unique_ptr<TIFF, void (*)(TIFF*)>;

TiffSource& source_of(thandle_t handle) { return *static_cast<TiffSource*>(handle); }

int on_tiff_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                  va_list arguments) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  if (source_of(handle).error.empty()) source_of(handle).error = message.data();
  return 1;
}

/// These codecs only warn when they make pixels up. Warnings of odd tags are common in good files.
int on_tiff_warning(TIFF* tiff, void* handle, const char* module, const char* format,
                    va_list arguments) {
  const std::string_view codec = module == nullptr ? "" : module;
  const bool is_damage = codec == "JPEGLib" || codec == "LibJpeg" || codec == "PackBitsDecode" ||
                         codec.starts_with("Fax");
  return is_damage ? on_tiff_error(tiff, handle, module, format, arguments) : 1;
}

Tiff open_tiff(TiffSource& source) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_tiff_error, &source);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_tiff_warning, &source);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMostFileBytes);
  const auto read = [](thandle_t handle, void* out, tmsize_t size) -> tmsize_t {
    TiffSource& from = source_of(handle);
    if (from.position > from.bytes.size()) return 0;
    const size_t count = from.bytes.copy(static_cast<char*>(out), size, from.position);
    from.position += count;
    return static_cast<tmsize_t>(count);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int whence) {
    TiffSource& from = source_of(handle);
    if (whence == SEEK_CUR) offset += from.position;
    if (whence == SEEK_END) offset += from.bytes.size();
    return from.position = offset;
  };
  const auto size = [](thandle_t handle) -> toff_t { return source_of(handle).bytes.size(); };
  const auto map = [](thandle_t handle, void** start, toff_t* count) {
    *start = const_cast<char*>(source_of(handle).bytes.data());
    *count = source_of(handle).bytes.size();
    return 1;
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  return {TIFFClientOpenExt("the file", "r", &source, read, write, seek, close, size, map, nullptr,
                            options.get()),
          TIFFClose};
}

template <class Value>
Value tag_of(const Tiff& tiff, ttag_t tag) {
  Value value = 0;
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

/// libtiff multiplies colours by alpha, unless it is told that they already are. Returns whether
/// they really are.
bool keep_stored_colours(const Tiff& tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0) {
    return false;
  }
  std::vector<uint16_t> changed(kinds, kinds + count);
  const uint16_t kind = std::exchange(changed.front(), EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, count, changed.data());
  return kind == EXTRASAMPLE_ASSOCALPHA;
}

}  // namespace

Image decode_tiff(std::string_view bytes) {
  TiffSource source{bytes};
  const Tiff tiff = open_tiff(source);
  if (!tiff) throw InputError("damaged TIFF: " + source.error);
  const auto width = tag_of<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  const auto height = tag_of<uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  Image image(width, height);
  if (tag_of<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
    throw InputError("the TIFF has signed or float samples, whose range is unknown; use .npy");
  }
  std::array<char, 1024> reason{};
  if (TIFFRGBAImageOK(tiff.get(), reason.data()) == 0) {
    throw InputError(std::string("unsupported TIFF: ") + reason.data());
  }

  // libtiff would mirror, but not transpose.
  const int orientation = tag_of<uint16_t>(tiff, TIFFTAG_ORIENTATION);
  TIFFSetField(tiff.get(), TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
  const bool is_premultiplied = keep_stored_colours(tiff);
  const int64_t area = image.width * image.height;
  const auto raster = std::make_unique_for_overwrite<uint32_t[]>(area);
  source.error.clear();
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, raster.get(), ORIENTATION_TOPLEFT,
                                /*stop_on_error=*/1) == 0 ||
      !source.error.empty()) {
    throw InputError("damaged or unsupported TIFF: " + source.error);
  }
  for (uint8_t* out = image.pixels.get(); const uint32_t pixel : std::span(raster.get(), area)) {
    const uint32_t alpha = is_premultiplied ? std::max(TIFFGetA(pixel), 1U) : 255;
    for (const uint32_t level : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
      *out++ = static_cast<uint8_t>(alpha == 255 ? level : std::min(level * 255 / alpha, 255U));
    }
  }
  return turn_upright(std::move(image), orientation);
}

}  // namespace dwell::cli

#ifdef DWELL_STATIC_TIFF
/// Takes the place of libtiff's JBIG codec, which would link a library under the GPL.
extern "C" int TIFFInitJBIG(TIFF* tiff, int /*scheme*/) {
  TIFFErrorExtR(tiff, "JBIG", "JBIG compression is not supported");
  return 0;
}
#endif
