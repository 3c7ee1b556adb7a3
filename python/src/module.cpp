// The private module dwell._core. python/dwell/_core.pyi declares what it holds.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "callable.h"
#include "describe.h"
#include "dwell/dwell.h"
#include "gil.h"
#include "inspect/files.h"
#include "inspect/messages.h"
#include "inspect/queries.h"
#include "preprocess.h"
#include "quantize.h"
#include "signals.h"
#include "stand_ins.h"
#include "task.h"
#include "text.h"

namespace dwell::python {
namespace {

using nb::literals::operator""_a;

/// Unlike `nb::exception`, this escapes what is not UTF-8 or could steer a terminal.
template <class Kind>
nb::object bind_error(nb::module_& module, const std::string& name, nb::handle base,
                      const char* doc) {
  const nb::object type =
      checked(PyErr_NewExceptionWithDoc(("dwell." + name).c_str(), doc, base.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Kind& error) {
      PyErr_SetObject(static_cast<PyObject*>(python_type),
                      to_str(printable_message(error.what())).ptr());
    }
  };
  nb::register_exception_translator(translate, type.inc_ref().ptr());
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::object base =
      bind_error<Error>(module, "Error", PyExc_Exception, "The base of Dwell's errors.");
  bind_error<ModelError>(module, "ModelError", base,
                         "The model file is missing, damaged or contradicts itself.");
  bind_error<UnsupportedError>(module, "UnsupportedError", base,
                               "The model uses something that Dwell does not implement.");
  bind_error<InputError>(module, "InputError", base,
                         "An input or an option has the wrong name, shape, type or value.");
  bind_error<DeviceError>(module, "DeviceError", base,
                          "The device cannot start, or cannot do what was asked.");
  bind_error<CancelledError>(module, "CancelledError", base,
                             "The run's deadline passed, or it was stopped.");
}

void make_options(LoadOptions* self, const std::string& device, int threads,
                  const std::string& precision, const nb::list& outputs, int64_t memory_limit) {
  LoadOptions options{
      .device = device, .threads = threads, .precision = precision, .memory_limit = memory_limit};
  for (const nb::handle name : outputs) options.outputs.push_back(from_str(name));
  new (self) LoadOptions(std::move(options));
}

void load_path(Callable* self, const nb::bytes& path, const LoadOptions& options) {
  const std::string name = to_path<ModelError>(path);
  new (self) Callable(without_gil([&] { return load_keeping_files(name, options); }));
}

Tensor to_bytes(nb::handle contents) {
  RunOptions unused;
  return to_tensor(contents, {.name = "contents", .dtype = DType::u8}, unused);
}

void load_files(Callable* self, const nb::str& name, nb::handle contents, const nb::dict& weights,
                const LoadOptions& options) {
  // This outlives the copy, so that the buffers are released with the GIL held if loading fails.
  ModelFile file{.bytes = to_bytes(contents), .name = from_str(name)};
  for (const auto& [location, bytes] : weights) {
    file.weight_files[from_str(location)] = to_bytes(bytes);
  }
  new (self) Callable(without_gil([&] { return load_keeping_files(file, options); }));
}

ModelFile read_files(const Callable& self) {
  return without_gil([&] { return files_of(self.model()); });
}

void load_again(Callable* self, const Callable& source, const LoadOptions& options,
                const std::map<int64_t, Shape>& input_shapes) {
  ModelFile file = read_files(source);
  file.input_shapes = input_shapes;
  new (self) Callable(without_gil([&] { return load_keeping_files(file, options); }));
}

/// The first three arguments of `load_files`.
nb::tuple files(const Callable& self) {
  const ModelFile file = read_files(self);
  const auto copy = [](const Tensor& bytes) { return nb::bytes(bytes.data(), bytes.size()); };
  nb::dict weights;
  for (const auto& [location, bytes] : file.weight_files) weights[to_str(location)] = copy(bytes);
  return nb::make_tuple(to_str(file.name.native()), copy(file.bytes), weights);
}

/// By name, the shapes of the tensors that the file's nodes write. A free size is negative.
nb::dict inner_shapes(const Callable& self) {
  const Graph graph = without_gil([&] { return graph_as_read(self.model()); });
  nb::dict shapes;
  for (const Node& node : graph.nodes()) {
    for (const Value* value : node.outputs) {
      if (value != nullptr && value->has_shape) shapes[to_str(value->name)] = value->shape;
    }
  }
  return shapes;
}

nb::dict explain(const Callable& self, const nb::dict& shapes) {
  std::map<std::string, Shape> sizes;
  for (const auto& [name, shape] : shapes) {
    if (!nb::try_cast(shape, sizes[from_str(name)])) {
      throw InputError("the shape of '" + from_str(name) + "' is too large");
    }
  }
  return describe(without_gil([&] { return self.model().explain(sizes); }));
}

void bind(nb::module_& module) {
  // A daemon thread may still hold a model when the interpreter exits.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_preprocess(module);
  bind_quantize(module);
  bind_task(module);
  bind_tflite_tables(module);
  bind_onnx_sizes(module);
  bind_addresses(module);
  find_main_thread();
  nb::class_<std::stop_source>(module, "Stop")
      .def(nb::init<>())
      .def("request", &std::stop_source::request_stop);
  nb::class_<LoadOptions>(module, "LoadOptions").def("__init__", &make_options);
  nb::class_<Callable>(module, "Model")
      .def("__init__", &load_path, nb::kw_only(), "path"_a, "options"_a)
      .def("__init__", &load_files, "name"_a, "contents"_a, "weights"_a, "options"_a)
      .def("__init__", &load_again, nb::kw_only(), "source"_a, "options"_a, "input_shapes"_a)
      .def(
          "run",
          [](const Callable& self, nb::handle inputs, nb::handle out, nb::handle timeout) {
            return self.run(inputs, out, timeout, {});
          },
          "inputs"_a.none(), nb::kw_only(), "out"_a = nb::none(), "timeout"_a = nb::none(),
          "Runs the model on a dict of named arrays, and returns its outputs by name. `out` holds "
          "arrays to fill, by name. After `timeout` seconds it raises CancelledError.")
      .def(
          "_run_until",
          [](const Callable& self, const std::stop_source& stop, nb::handle inputs, nb::handle out,
             nb::handle timeout) { return self.run(inputs, out, timeout, stop.get_token()); },
          "stop"_a, "inputs"_a.none(), "out"_a.none(), "timeout"_a.none())
      .def("__call__", &Callable::call,
           "Runs the model on arrays in the order of `inputs`. Returns one array, or a tuple.")
      .def("_inputs", [](const Callable& self) { return describe(self.model().inputs()); })
      .def("_outputs", [](const Callable& self) { return describe(self.model().outputs()); })
      .def("_metadata", [](const Callable& self) { return describe(self.model().metadata()); })
      .def("_files", &files)
      .def("_declaration",
           [](const Callable& self) { return describe(declaration_of(read_files(self))); })
      .def("_inner_shapes", &inner_shapes)
      .def("_keeps_images_apart",
           [](const Callable& self) { return keeps_images_apart(self.model()); })
      .def("_is_sized_by_values",
           [](const Callable& self) { return is_sized_by_values(self.model()); })
      .def("_explain", &explain);
  module.def("format_of", [](const nb::bytes& contents) {
    return declaration_of({.bytes = to_bytes(contents)}).format;
  });
  module.def(
      "devices", [] { return describe(without_gil([] { return devices(); })); },
      "The devices that can start on this machine, as a dict from name to description.");
  module.def(
      "measure_peak",
      [](const std::string& precision) {
        return without_gil([&] { return measure_peak(precision); });
      },
      "precision"_a);
}

}  // namespace
}  // namespace dwell::python

NB_MODULE(_core, module) { dwell::python::bind(module); }
