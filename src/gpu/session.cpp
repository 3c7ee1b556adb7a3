#include "gpu/session.h"

#include <algorithm>
#include <atomic>
#include <future>

namespace dwell::gpu {

Session::Session(Driver& driver, int cpus)
    : driver_(driver),
      cpus_(cpus),
      programs_(driver, cpus),
      pinned_([&driver](int64_t bytes) { return driver.pin(bytes); }),
      slots_(driver, pinned_),
      uploads_(driver, pinned_),
      results_(driver) {}

Memory Session::upload(const void* data, int64_t bytes) {
  Memory memory = allocate_padded(driver_, bytes);
  const std::scoped_lock lock(uploads_mutex_);
  uploads_.complete([&](Team& team) { uploads_.write({memory.get()}, data, bytes, team); });
  return memory;
}

std::vector<Session::Uploaded> Session::upload(std::span<const Table* const> tables) {
  std::erase_if(tables_, [](const auto& entry) { return entry.second.memory.expired(); });
  std::vector<Uploaded> uploaded(tables.size());
  for (size_t index = 0; index < tables.size(); ++index) {
    const auto found = tables_.find(tables[index]->key);
    if (found != tables_.end())
      uploaded[index] = {found->second.memory.lock(), found->second.bytes};
  }
  std::atomic<size_t> next = 0;
  const auto pack = [&] {
    for (size_t index = next++; index < tables.size(); index = next++) {
      if (uploaded[index].memory) continue;
      const Words words = tables[index]->make();
      uploaded[index] = {upload(words.data(), 4 * std::ssize(words)), 4 * std::ssize(words)};
    }
  };
  constexpr int kMostPackers = 8;
  const int64_t missing = std::ranges::count(uploaded, Memory(), &Uploaded::memory);
  std::vector<std::future<void>> packers(std::min<int64_t>({missing, cpus_, kMostPackers}));
  for (auto& packer : packers) packer = std::async(pack);
  for (auto& packer : packers) packer.get();
  for (size_t index = 0; index < tables.size(); ++index) {
    if (tables[index]->key.empty()) continue;
    tables_[tables[index]->key] = {uploaded[index].memory, uploaded[index].bytes};
  }
  return uploaded;
}

}  // namespace dwell::gpu
