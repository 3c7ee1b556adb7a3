#include "gpu/drivers/driver.h"

#include <atomic>
#include <charconv>
#include <map>
#include <mutex>

#include "base/errors.h"
#include "gpu/drivers/family.h"
#include "platform/process.h"

namespace dwell::gpu {
namespace {

std::atomic<int> starting_process = 0;
/// Calls that have opened a driver or are at it. One counts from before it takes the lock, so that
/// the child of a `fork` refuses where it would wait forever.
std::atomic<int64_t> openings = 0;

int index_of(const std::string& device) {
  const size_t colon = device.find(':');
  if (colon == std::string::npos) return 0;
  int index = -1;
  const char* const end = device.data() + device.size();
  const bool is_number = std::from_chars(device.data() + colon + 1, end, index).ptr == end;
  require<DeviceError>(is_number && index >= 0, "a device's number must follow the colon");
  return index;
}

Driver& find_or_start(bool is_cuda, int index) {
  static std::mutex mutex;
  // Never destroyed, as the system's drivers may shut down before static destructors run.
  static auto& drivers = *new std::map<std::pair<bool, int>, std::unique_ptr<Driver>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Driver>& driver = drivers[{is_cuda, index}];
  if (!driver) driver = (is_cuda ? kCuda : kOpenCl).open(index);
  return *driver;
}

}  // namespace

bool is_forked() { return openings > 0 && starting_process != process_id(); }

void refuse_if_forked() {
  require<DeviceError>(!is_forked(),
                       "a GPU cannot be used after fork, once the parent has started one; "
                       "use the 'spawn' start method, or load models only in the children");
}

void start_driver(const std::function<void()>& call) {
  refuse_if_forked();
  starting_process = process_id();
  ++openings;
  try {
    call();
  } catch (...) {
    --openings;
    throw;
  }
}

Memory allocate_padded(Driver& driver, int64_t bytes) {
  return driver.allocate(padded_size(bytes));
}

Driver& open_driver(const std::string& device) {
  try {
    Driver* driver = nullptr;
    start_driver([&] { driver = &find_or_start(device.starts_with("cuda"), index_of(device)); });
    return *driver;
  } catch (const Error&) {
    rethrow_in("device '" + device + "' cannot start");
  }
}

}  // namespace dwell::gpu
