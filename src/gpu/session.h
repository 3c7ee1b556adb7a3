#pragma once

#include <map>

#include "gpu/code/programs.h"
#include "gpu/code/source.h"
#include "gpu/results.h"
#include "plan/block_pool.h"

namespace dwell::gpu {

/// What the plans of one model share.
class Session {
 public:
  struct Uploaded {
    Memory memory;
    int64_t bytes = 0;
  };

  Session(Driver& driver, int cpus);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Driver& driver() const { return driver_; }
  Programs& programs() { return programs_; }
  /// Arenas, and copies of the host's inputs and outputs.
  BlockPool& workspaces() { return workspaces_; }
  Results& results() { return results_; }

  /// Device memory with room for the last 16-byte load.
  Memory allocate(int64_t bytes) const;
  Memory upload(const void* data, int64_t bytes) const;
  /// Each table on the device. Those that no live plan has are packed in parallel.
  std::vector<Uploaded> upload(std::span<const Table* const> tables);

 private:
  struct Shared {
    std::weak_ptr<void> memory;
    int64_t bytes = 0;
  };

  Driver& driver_;
  int cpus_;
  Programs programs_;
  BlockPool workspaces_;
  Results results_;
  std::map<std::string, Shared> tables_;
};

}  // namespace dwell::gpu
