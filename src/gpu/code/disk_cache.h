#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace dwell::gpu {

/// Files that each hold a key, its value and a checksum. One that cannot be read or written, or
/// that is damaged, counts as absent. Beyond a total size, those that were used longest ago go.
class DiskCache {
 public:
  static constexpr uintmax_t kMostBytes = 256 << 20;

  /// In DWELL_CACHE_DIR, or else in "dwell" under the user's cache folder.
  DiskCache();
  explicit DiskCache(std::filesystem::path folder, uintmax_t most_bytes = kMostBytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  std::optional<std::string> find(const std::string& key) const;
  /// Other processes see all of the file or none of it.
  void store(const std::string& key, const std::string& value) const;

 private:
  std::filesystem::path path_for(const std::string& key) const;
  void trim() const;

  std::filesystem::path folder_;
  uintmax_t most_bytes_;
};

}  // namespace dwell::gpu
