#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace dwell {

/// A regular file that stays readable when its name is deleted or given to another.
class OpenFile {
 public:
  /// Throws `ModelError` with the system's reason.
  explicit OpenFile(const std::filesystem::path& path);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  /// How many the process has.
  static int count();

  /// When it was opened.
  int64_t size() const { return size_; }
  /// Whether it could fill `bytes` from the file's start. Any thread may call it.
  bool read(std::span<std::byte> bytes) const;

 private:
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace dwell
