// Loading a model and running it.
#include <chrono>
#include <cmath>
#include <filesystem>

#include "boundary.h"

using namespace dwell;
using namespace dwell::c;

dwell_status dwell_load_options_create(dwell_load_options** options) {
  return create(options, "options", [] { return LoadOptions(); });
}

void dwell_load_options_free(dwell_load_options* options) { destroy(options); }

dwell_status dwell_load_options_set_device(dwell_load_options* options, const char* device) {
  return guarded([&] { unwrap(options, "options").device = text(device, "device"); });
}

dwell_status dwell_load_options_set_threads(dwell_load_options* options, int32_t threads) {
  return guarded([&] { unwrap(options, "options").threads = threads; });
}

dwell_status dwell_load_options_set_precision(dwell_load_options* options, const char* precision) {
  return guarded([&] { unwrap(options, "options").precision = text(precision, "precision"); });
}

dwell_status dwell_load_options_set_outputs(dwell_load_options* options, const char* const* names,
                                            size_t count) {
  return guarded([&] { unwrap(options, "options").outputs = texts(names, count, "names"); });
}

dwell_status dwell_load_options_set_memory_limit(dwell_load_options* options, int64_t bytes) {
  return guarded([&] { unwrap(options, "options").memory_limit = bytes; });
}

dwell_status dwell_model_load(const char* path, const dwell_load_options* options,
                              dwell_model** model) {
  return create(model, "model", [&] {
    // Windows would read plain characters in its own code page.
    const std::filesystem::path file(reinterpret_cast<const char8_t*>(&required(path, "path")));
    return Model::load(file, options_or_defaults(options));
  });
}

dwell_status dwell_model_load_bytes(const void* data, size_t bytes,
                                    const dwell_load_options* options, dwell_model** model) {
  return create(model, "model", [&] {
    return Model::load(array(static_cast<const std::byte*>(data), bytes, "data"),
                       options_or_defaults(options));
  });
}

void dwell_model_free(dwell_model* model) { destroy(model); }

dwell_status dwell_model_input_count(const dwell_model* model, size_t* count) {
  return guarded([&] { required(count, "count") = unwrap(model, "model").inputs().size(); });
}

dwell_status dwell_model_input(const dwell_model* model, size_t index,
                               const dwell_tensor_info** info) {
  return guarded([&] { lend(info, "info", &element(unwrap(model, "model").inputs(), index)); });
}

dwell_status dwell_model_output_count(const dwell_model* model, size_t* count) {
  return guarded([&] { required(count, "count") = unwrap(model, "model").outputs().size(); });
}

dwell_status dwell_model_output(const dwell_model* model, size_t index,
                                const dwell_tensor_info** info) {
  return guarded([&] { lend(info, "info", &element(unwrap(model, "model").outputs(), index)); });
}

dwell_status dwell_run_options_create(dwell_run_options** options) {
  return create(options, "options", [] { return CancellableRun(); });
}

void dwell_run_options_free(dwell_run_options* options) { destroy(options); }

dwell_status dwell_run_options_set_timeout(dwell_run_options* options, double seconds) {
  return guarded([&] {
    if (std::isnan(seconds)) refuse("seconds", "is not a number");
    unwrap(options, "options").options.timeout = std::chrono::duration<double>(seconds);
  });
}

dwell_status dwell_run_options_cancel(dwell_run_options* options) {
  return guarded([&] { unwrap(options, "options").source.request_stop(); });
}

dwell_status dwell_model_run(const dwell_model* model, const dwell_tensor* const* inputs,
                             size_t input_count, const dwell_run_options* options,
                             dwell_tensor** outputs, size_t output_count) {
  return create_all(outputs, output_count, "outputs", [&] {
    const Model& network = unwrap(model, "model");
    if (output_count != network.outputs().size()) {
      refuse("output_count", "is " + std::to_string(output_count) + ", but the model gives " +
                                 std::to_string(network.outputs().size()));
    }
    std::vector<Tensor> tensors;
    for (const dwell_tensor* input : array(inputs, input_count, "inputs")) {
      if (input == nullptr) refuse("inputs", "holds a null");
      tensors.push_back(unwrap(input, "inputs"));
    }
    return network(tensors, run_options(options));
  });
}
