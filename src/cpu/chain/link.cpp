#include "cpu/chain/link.h"

namespace dwell::cpu {

Link::Link(const Call& stage_call, Precision precision)
    : call(&stage_call), footprint(kernel().footprint(stage_call)) {
  if (footprint.pixelwise) column = ColumnCall::of(stage_call);
  if (column) call = &column->call();
  const Descriptor& output = call->outputs[0];
  images = output.shape[0];
  channels = output.shape[1];
  rows = footprint.reduces ? call->inputs[0].shape[2] : output.shape[2];
  width = output.shape[3];
  element_bytes = footprint.reduces ? 4 : static_cast<int64_t>(size_of(output.dtype));
  cycles = kernel().cost({*call->node, call->layout, precision}) / static_cast<double>(images);
}

Interval Link::reach(Interval output_rows) const {
  if (footprint.reach.empty()) return output_rows;
  if (output_rows.size() <= 0) return {};
  return {footprint.reach[output_rows.begin].begin, footprint.reach[output_rows.end - 1].end};
}

int64_t Link::ring_pixel_pitch(int64_t ring_channels) const {
  // Vectors that straddle cache lines cost double, but padding a narrow pixel wastes more.
  const int64_t bytes = ring_channels * element_bytes;
  if (bytes <= 32) return bytes;
  return round_up(bytes, bytes < 128 ? 32 : 64);
}

}  // namespace dwell::cpu
