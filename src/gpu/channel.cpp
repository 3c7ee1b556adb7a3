#include "gpu/channel.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "dwell/error.h"
#include "graph/shape.h"

namespace dwell::gpu {
namespace {

/// What one member of a team copies at a time.
constexpr int64_t kPieceBytes = 64 << 10;
constexpr int64_t kStagingAlignment = 256;

/// The device would have to fetch ordinary stores from the caches of all the team's cores.
/// `target` is aligned for vectors.
void copy_past_caches(std::byte* target, const std::byte* source, int64_t bytes) {
  int64_t done = 0;
#ifdef __SSE2__
  constexpr int64_t kVectorBytes = sizeof(__m128i);
  for (; done + kVectorBytes <= bytes; done += kVectorBytes) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(target + done, source + done, bytes - done);
}

void fill_stage(std::byte* staged, const std::byte* source, int64_t bytes, Team& team) {
  if (team.size() == 1) {
    std::memcpy(staged, source, bytes);
    return;
  }
  team.for_each(ceil_div(bytes, kPieceBytes), [&](int64_t piece, int /*member*/) {
    const int64_t from = piece * kPieceBytes;
    copy_past_caches(staged + from, source + from, std::min(kPieceBytes, bytes - from));
  });
}

}  // namespace

Channel::Channel(Driver& driver, BlockPool& pinned)
    : driver_(driver), pinned_(pinned), queue_(driver.make_queue()) {}

void Channel::write(Address target, const void* source, int64_t bytes, Team& team) {
  if (bytes == 0) return;
  if (driver_.reaches(source, bytes)) return queue_->write(target, source, bytes);
  for (int64_t done = 0; done < bytes; done += kStageBytes) {
    const int64_t size = std::min(kStageBytes, bytes - done);
    std::byte* const staged = claim(size, team);
    fill_stage(staged, static_cast<const std::byte*>(source) + done, size, team);
    queue_->write({target.memory, target.offset + done}, staged, size);
  }
}

void Channel::read(void* target, Address source, int64_t bytes, Team& team) {
  if (bytes == 0) return;
  if (driver_.reaches(target, bytes)) return queue_->read(target, source, bytes);
  for (int64_t done = 0; done < bytes; done += kStageBytes) {
    const int64_t size = std::min(kStageBytes, bytes - done);
    std::byte* const staged = claim(size, team);
    queue_->read(staged, {source.memory, source.offset + done}, size);
    for (int64_t from = 0; from < size; from += kPieceBytes) {
      stage(opened_ - 1)
          .arrivals.push_back({static_cast<std::byte*>(target) + done + from, staged + from,
                               std::min(kPieceBytes, size - from)});
    }
  }
}

void Channel::follow(Channel& other) {
  other.queue_->mark(followed_);
  queue_->follow(followed_);
}

void Channel::finish(Team& team) {
  for (size_t number = opened_ - std::min(opened_, kStages); number + 1 < opened_; ++number) {
    if (stage(number).arrivals.empty()) continue;
    queue_->await(stage(number).copied);
    deliver(stage(number), team);
  }
  queue_->finish();
  if (opened_ > 0) deliver(stage(opened_ - 1), team);
  release_stages();
}

void Channel::complete(const std::function<void(Team&)>& work) {
  Team alone;
  try {
    work(alone);
    finish(alone);
  } catch (...) {
    abandon();
    throw;
  }
}

void Channel::abandon() {
  try {
    queue_->finish();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the first error tells more.
  }
  release_stages();
}

std::byte* Channel::claim(int64_t bytes, Team& team) {
  if (opened_ == 0 || stage(opened_ - 1).used + bytes > kStageBytes) {
    if (opened_ > 0) queue_->mark(stage(opened_ - 1).copied);
    Stage& next = stage(opened_);
    if (next.memory) {
      queue_->await(next.copied);
      deliver(next, team);
    } else {
      next.memory.emplace(pinned_.borrow(kStageBytes));
    }
    next.used = 0;
    ++opened_;
  }
  Stage& latest = stage(opened_ - 1);
  std::byte* const room = static_cast<std::byte*>(latest.memory.value().data()) + latest.used;
  latest.used += round_up(bytes, kStagingAlignment);
  return room;
}

void Channel::deliver(Stage& stage, Team& team) {
  team.for_each(std::ssize(stage.arrivals), [&](int64_t index, int /*member*/) {
    const Arrival& arrival = stage.arrivals[index];
    std::memcpy(arrival.target, arrival.staged, arrival.bytes);
  });
  stage.arrivals.clear();
}

void Channel::release_stages() {
  for (Stage& each : stages_) {
    each.arrivals.clear();
    each.memory.reset();
  }
  opened_ = 0;
}

}  // namespace dwell::gpu
