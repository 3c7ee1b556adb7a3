#pragma once

#include <atomic>

namespace dwell {

/// What the lambda `make` returns, made on first use. Unlike a static variable it is never
/// destroyed, so other threads may work on while the process exits, and it takes no lock that a
/// `fork` could leave held. Threads that come first together each call `make`.
template <class Make>
const auto& never_destroyed(Make make) {
  using Made = decltype(make());
  static constinit std::atomic<const Made*> kept = nullptr;
  const Made* found = kept.load(std::memory_order_acquire);
  if (found != nullptr) return *found;
  const Made* const made = new Made(make());
  if (kept.compare_exchange_strong(found, made)) return *made;
  delete made;
  return *found;
}

}  // namespace dwell
