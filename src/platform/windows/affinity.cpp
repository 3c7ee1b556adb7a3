// Each word is the mask of one processor group.
#include "platform/affinity.h"

#include <windows.h>

#include <cstddef>
#include <vector>

namespace dwell {

Affinity Affinity::of_this_thread() {
  GROUP_AFFINITY own = {.Mask = 1};
  GetThreadGroupAffinity(GetCurrentThread(), &own);
  Affinity mask;
  mask.words_.at(own.Group) = own.Mask;
  return mask;
}

int Affinity::physical_cores() const {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &bytes);
  std::vector<std::byte> records(bytes);
  const auto record_at = [&](size_t place) { return reinterpret_cast<Record*>(&records[place]); };
  if (bytes == 0 || !GetLogicalProcessorInformationEx(RelationProcessorCore, record_at(0), &bytes))
    return count();
  int cores = 0;
  for (size_t place = 0; place < bytes; place += record_at(place)->Size) {
    const GROUP_AFFINITY& siblings = record_at(place)->Processor.GroupMask[0];
    cores += (words_.at(siblings.Group) & siblings.Mask) != 0 ? 1 : 0;
  }
  return cores > 0 ? cores : count();
}

void Affinity::apply_to(ThreadHandle thread) const {
  for (size_t group = 0; group < words_.size(); ++group) {
    if (words_[group] == 0) continue;
    const GROUP_AFFINITY cpus = {.Mask = words_[group], .Group = static_cast<WORD>(group)};
    SetThreadGroupAffinity(reinterpret_cast<HANDLE>(thread), &cpus, nullptr);
  }
}

}  // namespace dwell
