#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace dwell::gpu {

/// Files that each hold a key, its value and a checksum. One that cannot be read or written, or
/// that is damaged, counts as absent.
class DiskCache {
 public:
  /// In DWELL_CACHE_DIR, or else in "dwell" under the user's cache folder.
  DiskCache();
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  /// Other processes see all of the file or none of it.
  void store(const std::string& key, const std::string& value) const;

 private:
  std::filesystem::path path_for(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace dwell::gpu
