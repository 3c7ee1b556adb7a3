#pragma once

#include <memory>

#include "cpu/stage.h"
#include "ops/math/program.h"

namespace dwell::cpu {

/// A channelwise stage that runs `program` in place on the float32 output of `call`. Its operands
/// are among the call's inputs, read with `Access::pitched` and broadcast to the output. This is
/// the part of an epilogue that a convolution does not apply in registers.
std::unique_ptr<Stage> make_epilogue_stage(const Program& program, const Call& call,
                                           Context& context);

}  // namespace dwell::cpu
