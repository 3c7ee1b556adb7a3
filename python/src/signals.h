// Python runs its signal handlers on the main thread, between bytecodes. A long run executes none,
// so it lets them in now and then. That is how Ctrl-C stops it.
#pragma once

namespace dwell::python {

/// Once, at import.
void find_main_thread();
bool is_main_thread();

/// For the main thread without the GIL. Runs the handlers that are due, and leaves the exception of
/// one that raises set.
bool has_handler_raised();

}  // namespace dwell::python
