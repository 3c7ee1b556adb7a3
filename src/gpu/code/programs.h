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
  Programs(Driver& driver, int cpus) : driver_(driver), cpus_(cpus) {}

  void build(std::span<const std::string> texts);
  /// The handle for a text that has been built.
  void* function(const std::string& text) const { return functions_.at(text).get(); }

 private:
  std::vector<Routine> build_program(std::span<const std::string> texts) const;

  Driver& driver_;
  int cpus_;
  DiskCache cache_;
  std::unordered_map<std::string, Routine> functions_;
};

}  // namespace dwell::gpu
