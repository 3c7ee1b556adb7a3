#include "base/out_of_memory.h"

#include "base/never_destroyed.h"

namespace dwell {
namespace {

/// Copies share its message.
const DeviceError& spare_error() {
  return never_destroyed([] { return DeviceError("out of memory"); });
}

[[maybe_unused]] const DeviceError& kMadeWhileThereIsMemory = spare_error();

}  // namespace

void throw_out_of_memory() { throw DeviceError(spare_error()); }

}  // namespace dwell
