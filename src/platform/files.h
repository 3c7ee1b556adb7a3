#pragma once

#include <array>
#include <cstdio>
#include <memory>
#include <string>

namespace dwell {

/// The text of a file under /proc or /sys, or nothing if it cannot be read. A stream would also
/// give nothing if memory ran out, and a limit would go unseen.
inline std::string read_system_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             &std::fclose);
  std::string contents;
  std::array<char, 4096> block = {};
  for (size_t size = block.size(); file && size == block.size();) {
    size = std::fread(block.data(), 1, block.size(), file.get());
    contents.append(block.data(), size);
  }
  return contents;
}

}  // namespace dwell
