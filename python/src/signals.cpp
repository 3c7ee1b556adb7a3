#include "signals.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>

namespace dwell::python {
namespace {

constinit std::atomic<unsigned long> main_thread = 0;

}  // namespace

void find_main_thread() {
  const auto threading = nanobind::module_::import_("threading");
  main_thread = nanobind::cast<unsigned long>(threading.attr("main_thread")().attr("ident"));
  // The thread that forks is the child's main one.
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

bool has_handler_raised() {
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool has_raised = PyErr_CheckSignals() != 0;
  PyGILState_Release(state);
  return has_raised;
}

}  // namespace dwell::python
