// Descriptions of a model, as Python's plain data.
#pragma once

#include <nanobind/nanobind.h>

#include "dwell/model.h"
#include "inspect/files.h"

namespace dwell::python {

/// One tuple per tensor: name, shape, type, and None or (scales, zero points, axis).
nanobind::list describe(const std::vector<TensorInfo>& tensors);
/// Labels, mean, std and properties.
nanobind::tuple describe(const Metadata& metadata);
nanobind::dict describe(const Declaration& declaration);
nanobind::dict describe(const Explanation& plan);
nanobind::dict describe(const std::vector<DeviceInfo>& devices);

}  // namespace dwell::python
