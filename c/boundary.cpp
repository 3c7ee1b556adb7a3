#include "boundary.h"

#include <array>
#include <new>
#include <string_view>

namespace dwell::c {
namespace {

/// Of a fixed size, so that it can tell of a lack of memory, and still serves while a thread exits.
thread_local std::array<char, 4096> last_error;

dwell_status report(dwell_status status, std::string_view message) {
  size_t length = std::min(message.size(), last_error.size() - 1);
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (length > 0 && length < message.size() && continues_character(message[length])) --length;
  last_error[message.copy(last_error.data(), length)] = '\0';
  return status;
}

}  // namespace

dwell_status report_exception() noexcept {
  try {
    throw;
  } catch (const ModelError& error) {
    return report(DWELL_MODEL_ERROR, error.what());
  } catch (const UnsupportedError& error) {
    return report(DWELL_UNSUPPORTED_ERROR, error.what());
  } catch (const InputError& error) {
    return report(DWELL_INPUT_ERROR, error.what());
  } catch (const DeviceError& error) {
    return report(DWELL_DEVICE_ERROR, error.what());
  } catch (const CancelledError& error) {
    return report(DWELL_CANCELLED_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return report(DWELL_DEVICE_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return report(DWELL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(DWELL_INTERNAL_ERROR, "an unknown exception");
  }
}

void refuse(const char* name, const std::string& reason) {
  throw InputError("the argument '" + std::string(name) + "' " + reason);
}

std::vector<std::string> texts(const char* const* strings, size_t count, const char* name) {
  std::vector<std::string> result;
  for (const char* string : array(strings, count, name)) {
    if (string == nullptr) refuse(name, "holds a null");
    result.emplace_back(string);
  }
  return result;
}

}  // namespace dwell::c

const char* dwell_last_error() { return dwell::c::last_error.data(); }
const char* dwell_version() { return DWELL_VERSION; }
