#include "preprocess.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "dwell/dwell.h"
#include "gil.h"
#include "text.h"

namespace dwell::python {
namespace {

using Pixels = nb::ndarray<const uint8_t, nb::ndim<3>, nb::device::cpu>;

DType dtype_named(const std::string& name) {
  for (const DType dtype : {DType::f32, DType::f16, DType::f64, DType::i8, DType::u8, DType::i16,
                            DType::i32, DType::i64}) {
    if (name_of(dtype) == name) return dtype;
  }
  throw InputError("pixels cannot be stored as " + name);
}

/// The inverse of `describe`.
TensorInfo to_info(const nb::tuple& fields) {
  TensorInfo info{.name = from_str(fields[0]), .dtype = dtype_named(from_str(fields[2]))};
  for (const nb::handle dimension : fields[1]) {
    int64_t size = 0;
    info.shape.push_back(nb::try_cast(dimension, size) ? Dimension(size) : from_str(dimension));
  }
  if (const nb::object parts = fields[3]; !parts.is_none()) {
    info.quantization = {nb::cast<std::vector<float>>(parts[0]),
                         nb::cast<std::vector<int32_t>>(parts[1]), nb::cast<int>(parts[2])};
  }
  return info;
}

nb::object preprocess_array(const Pixels& pixels, const nb::tuple& fields, std::string fit,
                            std::string filter, std::vector<double> mean,
                            std::vector<double> deviation, bool bgr) {
  const int64_t* const shape = pixels.shape_ptr();
  const Frame frame{.pixels = pixels.data(),
                    .height = shape[0],
                    .width = shape[1],
                    .channels = shape[2],
                    .pixel_stride = pixels.stride(1),
                    .row_stride = pixels.stride(0),
                    .channel_stride = pixels.stride(2)};
  const TensorInfo target = to_info(fields);
  const PreprocessOptions options{std::move(fit), std::move(filter), std::move(mean),
                                  std::move(deviation), bgr};
  return to_array(without_gil([&] { return preprocess(frame, target, options); }));
}

}  // namespace

void bind_preprocess(nb::module_& module) { module.def("preprocess", &preprocess_array); }

}  // namespace dwell::python
