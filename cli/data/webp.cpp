#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "data/exif.h"
#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

std::string find_exif_chunk(const WebPDemuxer& file) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(&file, "EXIF", 1, &found) == 0) return {};
  std::string exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  // Writers differ in whether they keep JPEG's header.
  return exif.starts_with(kExifHeader) ? exif : exif.insert(0, kExifHeader);
}

}  // namespace

Image decode_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data),
                                                                  WebPDemuxDelete);
  WebPIterator frame;
  if (!file || WebPDemuxGetFrame(file.get(), 1, &frame) == 0) {
    throw InputError("damaged WebP: the file is cut short, or its chunks are not in order");
  }
  const std::unique_ptr<WebPIterator, void (*)(WebPIterator*)> cleanup(&frame,
                                                                       WebPDemuxReleaseIterator);
  Image image(WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
              WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT));
  uint8_t* const first = image.at(frame.x_offset, frame.y_offset);
  uint8_t* const end = image.pixels.get() + image.width * image.height * 3;
  // An animation's frame may cover only a part of the canvas.
  if (frame.width < image.width || frame.height < image.height) std::fill(image.at(0, 0), end, 0);
  if (WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, first, end - first,
                        static_cast<int>(image.width * 3)) == nullptr) {
    throw InputError("damaged WebP: its pixels cannot be decoded");
  }
  return turn_upright(std::move(image), exif_orientation(find_exif_chunk(*file)));
}

}  // namespace dwell::cli
