// Once the interpreter exits, Python before 3.14 ends any other thread that asks for the GIL, by
// unwinding its stack. In C++ frames that aborts the process, so the thread sleeps until the end.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>

namespace dwell::python {

/// For `work` that may take the GIL, as any call of Python code may. It must own no Python object,
/// which the unwinding would release.
template <class Work>
auto sleeping_at_exit(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

template <class Work>
auto without_gil(const Work& work) {
  const auto take_back = [](PyThreadState* state) {
    sleeping_at_exit([state] { PyEval_RestoreThread(state); });
  };
  const std::unique_ptr<PyThreadState, decltype(take_back)> released(PyEval_SaveThread(),
                                                                     take_back);
  return work();
}

/// For a call back into Python from `without_gil`.
template <class Work>
auto with_gil(const Work& work) {
  const auto let_go = [](const PyGILState_STATE* state) { PyGILState_Release(*state); };
  const PyGILState_STATE state = sleeping_at_exit(PyGILState_Ensure);
  const std::unique_ptr<const PyGILState_STATE, decltype(let_go)> held(&state, let_go);
  return work();
}

}  // namespace dwell::python
