#pragma once

#include <nanobind/nanobind.h>

namespace dwell::python {

void bind_quantize(nanobind::module_& module);

}  // namespace dwell::python
