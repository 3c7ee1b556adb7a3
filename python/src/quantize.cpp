#include "quantize.h"

#include <nanobind/stl/optional.h>

#include <algorithm>

#include "arrays.h"
#include "dwell/dwell.h"
#include "gil.h"
#include "text.h"

namespace dwell::python {
namespace {

/// An unknown name gets an empty tensor, and the library's error.
Sample to_sample(const nb::tuple& named, const Model& model) {
  Sample sample{.name = from_str(named[0])};
  RunOptions unused;
  for (const auto& [key, array] : nb::dict(named[1])) {
    const std::string name = from_str(key);
    const auto info = std::ranges::find(model.inputs(), name, &TensorInfo::name);
    try {
      sample.inputs[name] =
          info != model.inputs().end() ? to_tensor(array, *info, unused) : Tensor();
    } catch (const InputError& error) {
      throw InputError(sample.name + ": " + error.what());
    }
  }
  return sample;
}

nb::dict to_fields(const QuantizeReport& report) {
  nb::list outputs;
  for (const auto& [name, error, agreement] : report.outputs) {
    outputs.append(nb::make_tuple(to_str(name), error, agreement));
  }
  nb::list float_layers;
  for (const auto& [name, reason] : report.float_layers) {
    float_layers.append(nb::make_tuple(to_str(name), to_str(reason)));
  }
  nb::dict fields;
  fields["calibration_samples"] = report.calibration_samples;
  fields["checking_samples"] = report.checking_samples;
  fields["outputs"] = outputs;
  fields["quantized_layers"] = report.quantized_layers;
  fields["float_layers"] = float_layers;
  fields["float_ms"] = report.float_milliseconds;
  fields["quantized_ms"] = report.quantized_milliseconds;
  fields["speedup"] = report.speedup();
  fields["float_bytes"] = report.float_bytes;
  fields["quantized_bytes"] = report.quantized_bytes;
  return fields;
}

nb::dict quantize_file(const nb::bytes& source, const nb::bytes& out,
                       const nb::callable& next_sample, std::optional<double> max_error,
                       std::optional<double> min_speedup, const LoadOptions& resources) {
  QuantizeOptions options{.threads = resources.threads, .memory_limit = resources.memory_limit};
  options.max_error = max_error.value_or(options.max_error);
  options.min_speedup = min_speedup;
  options.on_progress = [](const QuantizeProgress& /*progress*/) {
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  };
  // It holds the arrays, so that they are released with the GIL held.
  std::optional<Sample> current;
  const SampleReader samples = [&](const Model& model) {
    return with_gil([&] {
      const nb::object next =
          checked(sleeping_at_exit([&] { return PyObject_CallNoArgs(next_sample.ptr()); }));
      current = next.is_none() ? std::nullopt : std::optional(to_sample(nb::tuple(next), model));
      return current;
    });
  };
  const std::string from = to_path<ModelError>(source);
  const std::string to = to_path<InputError>(out);
  return to_fields(without_gil([&] { return quantize(from, samples, to, options); }));
}

}  // namespace

void bind_quantize(nb::module_& module) {
  module.def("quantize", &quantize_file, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg());
}

}  // namespace dwell::python
