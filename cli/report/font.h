#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace dwell::cli {

/// A line of text, as how much of each pixel the letters cover, from 0 to 255.
struct Lettering {
  int64_t width = 0;
  int64_t height = 0;
  std::vector<uint8_t> coverage;
};

/// Sets UTF-8 text in DejaVu Sans, with a small margin. A letter that the font lacks is a box.
Lettering set_line(std::string_view text, int height);

}  // namespace dwell::cli
