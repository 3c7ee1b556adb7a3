#pragma once

#include <string_view>

namespace dwell::cli {

/// How a block of EXIF data starts.
inline constexpr std::string_view kExifHeader("Exif\0\0", 6);
inline constexpr int kUpright = 1;

/// The orientation tag of a block of EXIF data, or `kUpright` if it has none that can be read.
int exif_orientation(std::string_view exif);

}  // namespace dwell::cli
