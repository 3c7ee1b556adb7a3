// libFuzzer's entry points. The build names each program's DWELL_TRY and DWELL_MUTATE.
#include <algorithm>

#include "fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's
extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  dwell::fuzz::DWELL_TRY({data, size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  dwell::fuzz::Random random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string bytes(data, size);
  dwell::fuzz::DWELL_MUTATE(bytes, random);
  return bytes.copy(data, room);
}
}
// NOLINTEND(readability-identifier-naming)
