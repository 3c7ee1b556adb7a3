#include "callable.h"

#include <algorithm>
#include <utility>

#include "arrays.h"
#include "dwell/error.h"
#include "gil.h"
#include "text.h"

namespace dwell::python {

Callable::Callable(LoadedModel loaded)
    : model_(std::move(loaded.model)), file_(std::move(loaded.file)) {
  for (const TensorInfo& input : model_.inputs()) input_names_.push_back(to_str(input.name));
  for (const TensorInfo& output : model_.outputs()) output_names_.push_back(to_str(output.name));
}

nb::dict Callable::run(nb::handle inputs) const {
  nb::dict arrays;
  if (!nb::isinstance<nb::dict>(inputs) && !nb::hasattr(inputs, "keys")) {
    reject("run() takes a dict from names to arrays");
  }
  arrays.update(inputs);
  check_names(arrays);

  std::vector<Tensor> tensors;
  tensors.reserve(input_names_.size());
  for (size_t index = 0; index < input_names_.size(); ++index) {
    tensors.push_back(to_tensor(arrays[input_names_[index]], model_.inputs()[index]));
  }
  std::vector<Tensor> outputs = compute(tensors);
  nb::dict result;
  for (size_t index = 0; index < outputs.size(); ++index) {
    result[output_names_[index]] = to_array(std::move(outputs[index]));
  }
  return result;
}

nb::object Callable::call(const nb::args& inputs) const {
  if (inputs.size() != input_names_.size()) {
    reject("expected " + std::to_string(input_names_.size()) + " inputs, got " +
           std::to_string(inputs.size()));
  }
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const nb::handle array : inputs) {
    tensors.push_back(to_tensor(array, model_.inputs()[tensors.size()]));
  }
  std::vector<Tensor> outputs = compute(tensors);
  if (outputs.size() == 1) return to_array(std::move(outputs.front()));
  nb::list result;
  for (Tensor& output : outputs) result.append(to_array(std::move(output)));
  return nb::tuple(result);
}

std::vector<Tensor> Callable::compute(const std::vector<Tensor>& inputs) const {
  return without_gil([&] { return model_(inputs); });
}

void Callable::reject(const std::string& problem) const {
  std::string names;
  for (const TensorInfo& input : model_.inputs()) {
    names += (names.empty() ? "'" : ", '") + input.name + "'";
  }
  throw InputError(problem + "; the model takes " + (names.empty() ? "no input" : names));
}

void Callable::check_names(const nb::dict& inputs) const {
  for (const auto& entry : inputs) {
    const auto matches = [&](nb::handle name) { return name.equal(entry.first); };
    if (std::ranges::none_of(input_names_, matches)) {
      reject("there is no input '" + from_str(entry.first) + "'");
    }
  }
  for (const nb::handle name : input_names_) {
    if (!inputs.contains(name)) reject("input '" + from_str(name) + "' is missing");
  }
}

}  // namespace dwell::python
