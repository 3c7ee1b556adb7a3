// An 8-bit depthwise layer of a few channels would fill a small part of each vector. So each row is
// cut into pieces, which are copied side by side as if they were more channels of a shorter row.
#pragma once

#include <memory>

#include "cpu/conv/depthwise.h"
#include "cpu/stage.h"

namespace dwell::cpu {

/// The most pieces that fit in a vector, or 1 if the convolution cannot be cut.
int64_t depthwise_pieces(const Node& conv, Target target);

std::unique_ptr<Stage> make_narrow_depthwise_stage(const Call& call, Target target,
                                                   DepthwiseRoutine routine, Context& context);

}  // namespace dwell::cpu
