#include "cpu/kernels/lookup.h"
#include "cpu/simd/runs.h"
#include "cpu/simd/table.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

template <class Table>
void look_up(const uint8_t* entries, const Panel& panel) {
  const Table table(entries);
  const Stream input = panel.operands[0];
  for (int64_t run = 0; run < panel.runs; ++run) {
    const auto* from = reinterpret_cast<const uint8_t*>(input.data + (run * input.pitch));
    auto* to = reinterpret_cast<uint8_t*>(panel.output + (run * panel.output_pitch));
    if (input.step == 0) {
      std::memset(to, entries[*from], panel.length);
      continue;
    }
    along_run<V::kBytes>(panel.length, [&](int64_t at, auto count) DWELL_LAMBDA {
      store_bytes(to + at, table(load_bytes(from + at, count)), count);
    });
  }
}

}  // namespace

template <>
LookupRoutines lookup_routines<kTarget>() {
  LookupRoutines routines{.plain = look_up<ByteTable>};
#if DWELL_BITS == 512
  if (has_cpu_feature("avx512vbmi")) routines.vbmi = look_up<VbmiByteTable>;
#endif
  return routines;
}

}  // namespace dwell::cpu
