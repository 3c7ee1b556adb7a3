#pragma once

#include <memory>

#include "cpu/context.h"
#include "plan/block_pool.h"
#include "plan/device.h"

namespace dwell::cpu {

/// Prepares each step of `plan`. The plan and the workspaces must outlive the result.
std::unique_ptr<Executable> make_executable(const Plan& plan, Context& context,
                                            BlockPool& workspaces);

}  // namespace dwell::cpu
