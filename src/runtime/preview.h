#pragma once

#include <span>

#include "runtime/compiled_model.h"

namespace dwell {

/// Goes through a model's regions without running them, and plans those whose sizes follow from the
/// shapes of the inputs. A body is visited once, and so is each side that a Branch might take.
void preview(const CompiledModel& model, std::span<const Shape> shapes, const RegionVisitor& visit);

}  // namespace dwell
