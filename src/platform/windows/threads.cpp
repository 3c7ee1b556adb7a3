#include "platform/threads.h"

#include <process.h>
#include <windows.h>

#include <cfloat>
#include <memory>
#include <new>

namespace dwell {
namespace {

/// As on Linux. Only the pages that are used take memory.
constexpr unsigned kStackBytes = 8 << 20;

struct ThreadStart {
  void* (*body)(void*);
  void* argument;
};

unsigned enter_thread(void* place) {
  const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(place));
  // MinGW's maths uses the x87, whose precision it sets only on a program's first thread.
  _fpreset();
  start->body(start->argument);
  return 0;
}

}  // namespace

std::optional<ThreadHandle> start_thread(void* (*body)(void*), void* argument) {
  // The thread may never end, so its code must stay after a FreeLibrary.
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&enter_thread), &module);
  auto* const start = new (std::nothrow) ThreadStart{body, argument};
  if (start == nullptr) return std::nullopt;
  const uintptr_t thread = _beginthreadex(nullptr, kStackBytes, enter_thread, start,
                                          STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread != 0) return ThreadHandle{thread};
  delete start;
  return std::nullopt;
}

// With MinGW's libstdc++ 12, `std::atomic::wait` can miss its notification.
void sleep_while(std::atomic<int>& word, int value) {
  while (word.load() == value) WaitOnAddress(&word, &value, sizeof value, INFINITE);
}

void wake_sleeper(std::atomic<int>& word) { WakeByAddressSingle(&word); }

static_assert(sizeof(SRWLOCK) == sizeof(StaticMutex));

void StaticMutex::lock() { AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }

void StaticMutex::unlock() { ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }

}  // namespace dwell
