#include "base/out_of_memory.h"

#include "base/lasting.h"

namespace dwell {
namespace {

/// Copies share its message.
const DeviceError& spare_error() {
  return lasting([] { return DeviceError("out of memory"); });
}

[[maybe_unused]] const DeviceError& kMadeWhileThereIsMemory = spare_error();

}  // namespace

void throw_out_of_memory() { throw DeviceError(spare_error()); }

}  // namespace dwell
