// Only stb's reader of BMP is compiled.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>

#include "data/image.h"
#include "dwell/error.h"

namespace dwell::cli {
namespace {

/// stb takes zeros for the bytes that a file lacks, and does not say so.
struct BmpSource {
  std::string_view rest;
  bool ran_out = false;
};

constexpr stbi_io_callbacks kBmpCallbacks = {
    .read =
        [](void* user, char* out, int size) {
          auto& source = *static_cast<BmpSource*>(user);
          const size_t count = source.rest.copy(out, size);
          source.rest.remove_prefix(count);
          if (count == 0) source.ran_out = true;
          return static_cast<int>(count);
        },
    .skip =
        [](void* user, int count) {
          std::string_view& rest = static_cast<BmpSource*>(user)->rest;
          rest.remove_prefix(std::min<size_t>(count, rest.size()));
        },
    .eof = [](void* user) { return static_cast<int>(static_cast<BmpSource*>(user)->rest.empty()); },
};

[[noreturn]] void refuse_bmp(const std::string& cause) {
  throw InputError("damaged or unsupported BMP: " + cause);
}

}  // namespace

Image decode_bmp(std::string_view bytes) {
  int width = 0;
  int height = 0;
  BmpSource source{bytes};
  if (stbi_info_from_callbacks(&kBmpCallbacks, &source, &width, &height, nullptr) == 0) {
    refuse_bmp("its header is bad, or its pixels are compressed");
  }
  // stb 2.27 leaves out the last four colours of a palette that follows this header of 12 bytes.
  if (bytes.size() > 24 && bytes[14] == 12 && bytes[24] < 24) refuse_bmp("it has an OS/2 palette");
  // A negative height means that the top row comes first.
  Image image(width, std::abs(int64_t{height}));
  // At a bit for each pixel. stb would fill all the memory that the file claims.
  if (image.width * image.height / 8 > std::ssize(bytes)) refuse_bmp("the file is cut short");

  source = {bytes};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kBmpCallbacks, &source, &width, &height, nullptr, 3),
      stbi_image_free);
  if (source.ran_out) refuse_bmp("the file is cut short");
  if (!pixels) refuse_bmp(stbi_failure_reason());
  std::copy_n(pixels.get(), image.width * image.height * 3, image.pixels.get());
  return image;
}

}  // namespace dwell::cli
