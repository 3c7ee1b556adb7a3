// What a model may ask for. Each limit is far above real use, and docs/embedding.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace dwell {

inline constexpr size_t kMostAxes = 32;
inline constexpr size_t kMostNodes = 1'000'000;
/// No axis is longer and no tensor larger, so sums of sizes cannot overflow.
inline constexpr int64_t kLargestSize = int64_t{1} << 40;

/// 8 GiB, or less where the system would kill the process beyond `process_limit` bytes.
int64_t default_memory_limit(std::optional<int64_t> process_limit);

/// Bounds what this thread allocates and computes. A model sets one for each load and each run,
/// so neither another thread's run nor the results that a caller keeps can make a run fail.
class MemoryLimit {
 public:
  explicit MemoryLimit(int64_t bytes);
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

  /// Counts bytes that are about to be allocated, or throws `DeviceError`.
  static void claim(int64_t bytes);
  static void release(int64_t bytes) noexcept;
  /// The limit, or the largest number outside of any.
  static int64_t bytes();
  /// Throws unless this much could be allocated if nothing else were.
  static void check(int64_t bytes);
  /// Throws if one node takes more multiply-adds than a product of the largest matrices that fit.
  /// Windows let a small file with small tensors ask for years of them.
  static void check_work(double multiply_adds);
  /// Counts multiply-adds that plain loops are about to spend on constants, and throws beyond one
  /// for each byte of the limit.
  static void claim_folding(double multiply_adds);
  /// Whether such a claim would leave half of the allowance, for the nodes that shapes depend on.
  static bool can_spare_folding(double multiply_adds);

 private:
  int64_t limit_;
  int64_t used_ = 0;
  double folded_ = 0;
  MemoryLimit* outer_;
};

}  // namespace dwell
