#include "preprocess.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "callable.h"
#include "describe.h"
#include "dwell/dwell.h"
#include "gil.h"
#include "text.h"

namespace dwell::python {
namespace {

template <int kAxes>
using Bytes = nb::ndarray<const uint8_t, nb::ndim<kAxes>, nb::device::cpu>;
using FlatBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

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

void make_frame(HeldFrame* self, const Bytes<3>& pixels) {
  const int64_t* const shape = pixels.shape_ptr();
  new (self) HeldFrame{{.pixels = pixels.data(),
                        .height = shape[0],
                        .width = shape[1],
                        .channels = shape[2],
                        .pixel_stride = pixels.stride(1),
                        .row_stride = pixels.stride(0),
                        .channel_stride = pixels.stride(2)},
                       {nb::ndarray<>(pixels)}};
}

HeldFrame from_buffer(const FlatBytes& bytes, const std::string& form, const std::string& matrix,
                      const std::string& range, int64_t height, int64_t width, int64_t row_stride) {
  return {yuv_frame({bytes.data(), bytes.size()}, {form, height, width, matrix, range, row_stride}),
          {nb::ndarray<>(bytes)}};
}

/// The caller has checked the shapes, and that `u` and `v` have the same strides.
HeldFrame from_planes(const Bytes<2>& luma, const Bytes<2>& u, const Bytes<2>& v, int down,
                      int across, const std::string& matrix, const std::string& range) {
  return {
      {.pixels = luma.data(),
       .height = luma.shape_ptr()[0],
       .width = luma.shape_ptr()[1],
       .channels = 1,
       .pixel_stride = luma.stride(1),
       .row_stride = luma.stride(0),
       .chroma = Chroma{u.data(), v.data(), u.stride(1), u.stride(0), across, down, matrix, range}},
      {nb::ndarray<>(luma), nb::ndarray<>(u), nb::ndarray<>(v)}};
}

nb::object preprocess_frame(const HeldFrame& held, const nb::tuple& fields, std::string fit,
                            std::string filter, std::vector<double> mean,
                            std::vector<double> deviation, bool bgr, std::vector<int> pad,
                            std::vector<int64_t> size, std::optional<std::vector<Corners>> regions,
                            nb::handle out) {
  const TensorInfo target = to_info(fields);
  PreprocessOptions options{
      std::move(fit), std::move(filter), std::move(mean),   std::move(deviation), bgr,
      std::move(pad), std::move(size),   std::move(regions)};
  RunOptions unused;
  if (!out.is_none()) options.out = view_output(out, target, unused);
  Tensor result = without_gil([&] { return preprocess(held.frame, target, options); });
  return out.is_none() ? to_array(std::move(result)) : nb::borrow(out);
}

nb::object size_input(const Callable& callable, size_t index, int64_t height, int64_t width) {
  const Model& model = callable.model();
  const TensorInfo sized =
      without_gil([&] { return sized_input(model, model.inputs().at(index), height, width); });
  return describe(std::vector{sized})[0];
}

}  // namespace

void bind_preprocess(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<HeldFrame>(module, "Frame")
      .def("__init__", &make_frame)
      .def_static("from_buffer", &from_buffer)
      .def_static("from_planes", &from_planes)
      .def_prop_ro("height", [](const HeldFrame& self) { return self.frame.height; })
      .def_prop_ro("width", [](const HeldFrame& self) { return self.frame.width; });
  module.def("preprocess", &preprocess_frame, "frame"_a, "target"_a, "fit"_a, "filter"_a, "mean"_a,
             "std"_a, "bgr"_a, "pad"_a, "size"_a, "regions"_a.none(), "out"_a.none());
  module.def("sized_input", &size_input);
}

}  // namespace dwell::python
