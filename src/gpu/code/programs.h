// Turns kernel texts into functions. Those that are new are compiled together, in one program for
// each core, and each program is kept on disk.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "gpu/code/disk_cache.h"
#include "gpu/drivers/driver.h"

namespace dwell::gpu {

class Programs {
 public:
  static constexpr size_t kKeptKernels = 1024;

  /// The `kept` kernels that were asked for last stay loaded, even if no plan holds them.
  Programs(Driver& driver, int cpus, size_t kept = kKeptKernels)
      : driver_(driver), cpus_(cpus), kept_(kept) {}

  /// One routine for each text.
  std::vector<Routine> build(std::span<const std::string> texts);

 private:
  struct Loaded {
    Routine routine;
    int64_t last_request = 0;
  };

  void load_missing(std::span<const std::string> texts);
  std::vector<Routine> build_program(std::span<const std::string> texts) const;

  Driver& driver_;
  int cpus_;
  size_t kept_;
  DiskCache cache_;
  std::unordered_map<std::string, Loaded> functions_;
  int64_t requests_ = 0;
};

}  // namespace dwell::gpu
