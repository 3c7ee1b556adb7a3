#pragma once

#include "gpu/drivers/driver.h"
#include "plan/plan.h"

namespace dwell::gpu {

/// Whether the plan is at precision f16, and has a depthwise filter that magnifies errors many
/// times, as one does whose batch norm met a small variance. Such a network shows how its weights
/// are rounded. So its depthwise layers and activations compute in float32, and the other filters
/// keep their sums.
bool has_sensitive_filters(const Plan& plan);
bool has_quantized_layers(const Plan& plan);

/// What a plan's kernels are generated for. Making one reads the whole graph, so steps share it.
struct CodegenContext {
  CodegenContext with(const Facts& other) const {
    return {other, plan, is_sensitive, is_quantized};
  }

  const Facts& facts;
  const Plan& plan;
  bool is_sensitive = has_sensitive_filters(plan);
  bool is_quantized = has_quantized_layers(plan);
};

}  // namespace dwell::gpu
