// Stands in for src/formats/zip.cpp, which needs minizip. No test here reads labels.
#include "formats/zip.h"

namespace dwell {

std::map<std::string, std::string> unzip(std::span<const uint8_t> /*bytes*/,
                                         int32_t /*most_bytes*/) {
  return {};
}

}  // namespace dwell
