#include "callable.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "arrays.h"
#include "dwell/error.h"
#include "runs.h"
#include "text.h"

namespace dwell::python {

namespace {

std::optional<nb::dict> as_dict(nb::handle mapping) {
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys")) return std::nullopt;
  nb::dict copy;
  copy.update(mapping);
  return copy;
}

}  // namespace

Callable::Callable(Model model) : model_(std::move(model)) {
  for (const TensorInfo& input : model_.inputs()) input_names_.push_back(to_str(input.name));
  for (const TensorInfo& output : model_.outputs()) output_names_.push_back(to_str(output.name));
}

nb::dict Callable::run(nb::handle inputs, nb::handle out, nb::handle timeout,
                       std::stop_token stop) const {
  const std::optional<nb::dict> named = as_dict(inputs);
  if (!named) reject("run() takes a dict from names to arrays");
  const nb::dict& arrays = *named;
  check_names(arrays);

  RunOptions options{.timeout = to_timeout(timeout), .stop = std::move(stop)};
  std::vector<Tensor> tensors;
  tensors.reserve(input_names_.size());
  for (size_t index = 0; index < input_names_.size(); ++index) {
    tensors.push_back(to_tensor(arrays[input_names_[index]], model_.inputs()[index], options));
  }
  const std::optional<nb::dict> given = out.is_none() ? std::nullopt : as_dict(out);
  if (!given && !out.is_none()) throw InputError("out must be a dict from names to arrays");
  if (given) view_outputs(*given, options);

  std::vector<Tensor> outputs = compute(tensors, options);
  nb::dict result;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const nb::object& name = output_names_[index];
    result[name] = given && given->contains(name) ? nb::object((*given)[name])
                                                  : to_array(std::move(outputs[index]));
  }
  return result;
}

nb::object Callable::call(const nb::args& inputs) const {
  if (inputs.size() != input_names_.size()) {
    reject("expected " + std::to_string(input_names_.size()) + " inputs, got " +
           std::to_string(inputs.size()));
  }
  RunOptions options;
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const nb::handle array : inputs) {
    tensors.push_back(to_tensor(array, model_.inputs()[tensors.size()], options));
  }
  std::vector<Tensor> outputs = compute(tensors, options);
  if (outputs.size() == 1) return to_array(std::move(outputs.front()));
  nb::list result;
  for (Tensor& output : outputs) result.append(to_array(std::move(output)));
  return nb::tuple(result);
}

std::vector<Tensor> Callable::compute(const std::vector<Tensor>& inputs,
                                      RunOptions& options) const {
  return run_interruptibly(options, [&] { return model_(inputs, options); });
}

void Callable::view_outputs(const nb::dict& out, RunOptions& options) const {
  for (const auto& [key, array] : out) {
    const auto matches = [&, wanted = key](nb::handle name) { return name.equal(wanted); };
    const auto found = std::ranges::find_if(output_names_, matches);
    if (found == output_names_.end())
      throw InputError("the model has no output '" + from_str(key) + "'");
    const TensorInfo& info = model_.outputs()[found - output_names_.begin()];
    options.out[info.name] = view_output(array, info, options);
  }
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
