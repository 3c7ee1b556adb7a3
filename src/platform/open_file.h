#pragma once

#include <atomic>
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
  static int count() { return count_; }

  /// When it was opened.
  int64_t size() const { return size_; }
  /// Whether it could fill `bytes` from the file's start. Any thread may call it.
  bool read(std::span<std::byte> bytes) const;

 private:
  static inline constinit std::atomic<int> count_ = 0;

#ifdef _WIN32
  void* handle_;
#else
  int handle_;
#endif
  int64_t size_ = 0;
};

}  // namespace dwell
