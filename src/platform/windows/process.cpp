#include "platform/process.h"

#include <windows.h>

#include <algorithm>

#include "platform/child_process.h"
#include "platform/cpu_features.h"
#include "platform/fork.h"
#include "platform/windows/text.h"

namespace dwell {
namespace {

/// Zeros if the process is in no job.
template <class Information>
Information ask_job(JOBOBJECTINFOCLASS kind) {
  Information information = {};
  QueryInformationJobObject(nullptr, kind, &information, sizeof information, nullptr);
  return information;
}

}  // namespace

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::string environment(const char* name) {
  const std::wstring variable = to_utf16(name);
  std::wstring value(GetEnvironmentVariableW(variable.c_str(), nullptr, 0), L'\0');
  const DWORD length = GetEnvironmentVariableW(variable.c_str(), value.data(), value.size());
  // Another thread may have made it longer meanwhile.
  return length < value.size() ? to_utf8({value.data(), length}) : "";
}

std::optional<int64_t> cpu_quota() {
  // A rate is in hundredths of a percent of the whole machine.
  constexpr int64_t kWhole = 10'000;
  const auto job =
      ask_job<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if ((job.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0) return std::nullopt;
  const int64_t share = int64_t{job.CpuRate} * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return ((share - 1) / kWhole) + 1;
}

std::optional<int64_t> memory_quota() {
  const auto job = ask_job<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  std::optional<int64_t> least;
  const auto consider = [&](DWORD flag, size_t bytes) {
    if ((job.BasicLimitInformation.LimitFlags & flag) == 0) return;
    least = std::min<size_t>(least.value_or(INT64_MAX), bytes);
  };
  consider(JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit);
  consider(JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit);
  return least;
}

// Windows has no fork.
bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {
  return false;
}

std::optional<std::string> call_in_child(const std::function<std::string()>& /*task*/,
                                         std::chrono::seconds /*limit*/) {
  return std::nullopt;
}

// Where Windows has them switched on, it gives them to a thread on first use.
bool request_tile_registers() {
  constexpr DWORD64 kTileData = DWORD64{1} << 18;
  return (GetEnabledXStateFeatures() & kTileData) != 0;
}

}  // namespace dwell
