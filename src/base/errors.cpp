#include "base/errors.h"

namespace dwell {

void rethrow_in(const std::string& context) {
  try {
    throw;
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(context, ": ", error.what());
  } catch (const InputError& error) {
    fail<InputError>(context, ": ", error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>(context, ": ", error.what());
  } catch (const CancelledError&) {
    throw;
  } catch (const Error& error) {
    fail<ModelError>(context, ": ", error.what());
  }
}

}  // namespace dwell
