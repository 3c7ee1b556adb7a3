#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>

#include "dwell/frame.h"

namespace dwell::python {

/// A frame, and the arrays that hold its bytes.
struct HeldFrame {
  Frame frame;
  std::array<nanobind::ndarray<>, 3> owners;
};

void bind_preprocess(nanobind::module_& module);

}  // namespace dwell::python
