#include "cpu/stage.h"

#include <algorithm>

#include "cpu/chain/chain.h"

namespace dwell::cpu {

std::vector<Interval> window_reach(const WindowAxis& axis, int64_t input_rows,
                                   int64_t output_rows) {
  std::vector<Interval> reach(output_rows);
  for (int64_t y = 0; y < output_rows; ++y) {
    const int64_t first = (y * axis.stride) - axis.pad_begin;
    reach[y] = {std::clamp<int64_t>(first, 0, input_rows),
                std::clamp<int64_t>(first + axis.extent(), 0, input_rows)};
  }
  return reach;
}

std::unique_ptr<Task> StageKernel::prepare(const Call& call, Context& context) const {
  return make_chain({Link(call, Precision::f32)}, context);
}

}  // namespace dwell::cpu
