// What a model's run and a task's share.
#pragma once

#include <nanobind/nanobind.h>

#include "dwell/error.h"
#include "dwell/model.h"
#include "gil.h"
#include "signals.h"

namespace dwell::python {

inline std::optional<std::chrono::duration<double>> to_timeout(nanobind::handle timeout) {
  if (timeout.is_none()) return std::nullopt;
  double seconds = 0;
  if (!nanobind::try_cast(timeout, seconds)) {
    throw InputError("the timeout must be a number of seconds");
  }
  return std::chrono::duration<double>(seconds);
}

/// Calls `run` without the GIL, once `options` let Python's signal handlers stop it.
template <class Run>
auto run_interruptibly(RunOptions& options, const Run& run) {
  if (is_main_thread()) options.is_interrupted = has_handler_raised;
  try {
    return without_gil(run);
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
    throw;
  }
}

}  // namespace dwell::python
