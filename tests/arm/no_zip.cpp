// Stands in for src/formats/tflite/zip.cpp, which needs minizip. No test here reads labels.
#include "formats/tflite/zip.h"

namespace dwell::tflite {

std::map<std::string, std::string> unzip(std::span<const uint8_t> /*bytes*/,
                                         int32_t /*most_bytes*/) {
  return {};
}

}  // namespace dwell::tflite
