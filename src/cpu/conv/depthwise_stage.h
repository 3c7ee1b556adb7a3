#pragma once

#include <memory>
#include <vector>

#include "cpu/conv/depthwise.h"
#include "cpu/stage.h"

namespace dwell::cpu {

/// Runs a convolution with one input channel per group, or with small groups, on `routine`.
std::unique_ptr<Stage> make_depthwise_stage(const Call& call, Target target,
                                            DepthwiseRoutine routine, Context& context);

/// What pads the input of an 8-bit one. Beyond its own channels it repeats them.
std::vector<std::byte> zero_point_pixel(const Node& conv, int64_t channels);

/// The channels in one block of weights.
inline int64_t depthwise_block(const Node& conv, Target target) {
  return int64_t{facts_of(target).lanes} * (conv.inputs[0]->dtype == DType::f32 ? 1 : 4);
}

}  // namespace dwell::cpu
