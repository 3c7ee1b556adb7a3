#include "report/font.h"

#define STB_TRUETYPE_IMPLEMENTATION
#include <stb_truetype.h>

#include <algorithm>
#include <bit>
#include <cmath>

/// The build makes it from the font's file.
extern const unsigned char dwell_font_file[];

namespace dwell::cli {
namespace {

/// Takes one character off the text. Bytes that are not UTF-8 give some other character.
int take_character(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const int ones = std::countl_one(lead);
  const size_t length = std::min<size_t>(std::clamp(ones, 1, 4), text.size());
  int code = lead & (0x7F >> ones);
  for (const char byte : text.substr(1, length - 1)) code = code << 6 | (byte & 0x3F);
  text.remove_prefix(length);
  return code;
}

}  // namespace

Lettering set_line(std::string_view text, int height) {
  stbtt_fontinfo font;
  stbtt_InitFont(&font, dwell_font_file, 0);
  const float scale = stbtt_ScaleForPixelHeight(&font, static_cast<float>(height));
  const auto scaled = [&](int units) { return std::lround(scale * static_cast<float>(units)); };
  int ascent = 0;
  stbtt_GetFontVMetrics(&font, &ascent, nullptr, nullptr);

  const int64_t margin = height / 5;
  std::vector<std::pair<int, int64_t>> placed;
  int64_t pen = margin;
  while (!text.empty()) {
    const int code = take_character(text);
    int advance = 0;
    stbtt_GetCodepointHMetrics(&font, code, &advance, nullptr);
    placed.emplace_back(code, pen);
    pen += scaled(advance);
  }
  Lettering line{.width = pen + margin, .height = height};
  line.coverage.resize(line.width * line.height);
  for (const auto& [code, start] : placed) {
    int left = 0;
    int top = 0;
    int right = 0;
    int bottom = 0;
    stbtt_GetCodepointBitmapBox(&font, code, scale, scale, &left, &top, &right, &bottom);
    const int width = right - left;
    std::vector<uint8_t> glyph(width * (bottom - top));
    stbtt_MakeCodepointBitmap(&font, glyph.data(), width, bottom - top, width, scale, scale, code);
    for (int index = 0; index < std::ssize(glyph); ++index) {
      const int64_t x = start + left + index % width;
      const int64_t y = scaled(ascent) + top + index / width;
      if (x < 0 || x >= line.width || y < 0 || y >= line.height) continue;
      uint8_t& covered = line.coverage[y * line.width + x];
      covered = std::max(covered, glyph[index]);
    }
  }
  return line;
}

}  // namespace dwell::cli
