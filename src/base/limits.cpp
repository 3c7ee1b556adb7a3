#include "base/limits.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"

namespace dwell {
namespace {

thread_local MemoryLimit* innermost_limit = nullptr;

[[noreturn]] void refuse_bytes(int64_t bytes, int64_t limit) {
  fail<DeviceError>("it needs at least ", bytes, " bytes, but the memory limit is ", limit);
}

}  // namespace

int64_t default_memory_limit(std::optional<int64_t> process_limit) {
  constexpr int64_t kLargestDefault = int64_t{8} << 30;
  // The last quarter is for what a run does not count: the program, the model and the inputs.
  return process_limit ? std::min(kLargestDefault, *process_limit / 4 * 3) : kLargestDefault;
}

MemoryLimit::MemoryLimit(int64_t bytes)
    : limit_(bytes), outer_(std::exchange(innermost_limit, this)) {}

MemoryLimit::~MemoryLimit() { innermost_limit = outer_; }

void MemoryLimit::claim(int64_t bytes) {
  MemoryLimit* const self = innermost_limit;
  if (self == nullptr) return;
  if (bytes > self->limit_ - self->used_) refuse_bytes(self->used_ + bytes, self->limit_);
  self->used_ += bytes;
}

void MemoryLimit::release(int64_t bytes) noexcept {
  // The bytes may be from before this limit began.
  if (MemoryLimit* const self = innermost_limit) self->used_ -= std::min(bytes, self->used_);
}

int64_t MemoryLimit::bytes() {
  return innermost_limit != nullptr ? innermost_limit->limit_ : INT64_MAX;
}

void MemoryLimit::check(int64_t bytes) {
  const MemoryLimit* const self = innermost_limit;
  if (self != nullptr && bytes > self->limit_) refuse_bytes(bytes, self->limit_);
}

void MemoryLimit::check_work(double multiply_adds) {
  if (innermost_limit == nullptr) return;
  const double most = std::pow(static_cast<double>(innermost_limit->limit_) / sizeof(float), 1.5);
  require<DeviceError>(multiply_adds <= most, "it takes ", multiply_adds,
                       " multiply-adds, but the memory limit allows a node ", most);
}

void MemoryLimit::claim_folding(double multiply_adds) {
  MemoryLimit* const self = innermost_limit;
  if (self == nullptr) return;
  self->folded_ += multiply_adds;
  require<DeviceError>(self->folded_ <= static_cast<double>(self->limit_),
                       "the model's constants take at least ", self->folded_,
                       " multiply-adds to compute, but the memory limit allows ", self->limit_);
}

bool MemoryLimit::can_spare_folding(double multiply_adds) {
  const MemoryLimit* const self = innermost_limit;
  return self == nullptr || self->folded_ + multiply_adds <= static_cast<double>(self->limit_) / 2;
}

}  // namespace dwell
