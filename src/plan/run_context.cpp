#include "plan/run_context.h"

#include <cmath>

#include "base/errors.h"
#include "platform/float_mode.h"

namespace dwell {
namespace {

/// Asking may have to wait for a lock, such as Python's.
constexpr std::chrono::milliseconds kPollInterval(100);

}  // namespace

StopSignal::StopSignal(const RunOptions& options) {
  if (!options.timeout && !options.stop.stop_possible() && !options.is_interrupted) return;
  require<InputError>(!options.timeout || !std::isnan(options.timeout->count()),
                      "the timeout must be a number of seconds");
  options_ = &options;
  caller_ = std::this_thread::get_id();
  start_ = last_poll_ = Clock::now();
}

bool StopSignal::look() {
  if (cause_.load(std::memory_order_relaxed) != Cause::none) return true;
  const Cause cause = find_cause();
  if (cause != Cause::none) cause_ = cause;
  return cause != Cause::none;
}

StopSignal::Cause StopSignal::find_cause() {
  if (options_->stop.stop_requested()) return Cause::request;
  const bool polls = options_->is_interrupted && std::this_thread::get_id() == caller_;
  if (!polls && !options_->timeout) return Cause::none;
  const auto now = Clock::now();
  if (options_->timeout && now - start_ >= *options_->timeout) return Cause::deadline;
  if (!polls || now - last_poll_ < kPollInterval) return Cause::none;
  last_poll_ = now;
  const FloatMode mode(Subnormals::kept);
  return options_->is_interrupted() ? Cause::request : Cause::none;
}

void StopSignal::refuse() const {
  fail<CancelledError>(cause_ == Cause::deadline ? "the run passed its timeout"
                                                 : "the run was stopped");
}

}  // namespace dwell
