#include "runtime/signature.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"

namespace dwell {
namespace {

/// A free dimension that the file does not name is called after the first place where it occurs.
TensorInfo describe(const std::string& name, const Value& value,
                    std::map<int64_t, std::string>& size_names) {
  TensorInfo info{.name = name, .dtype = value.dtype, .quantization = value.quantization};
  for (const int64_t size : value.shape) {
    if (is_free(size)) {
      const std::string fallback = text(name, "_dim", info.shape.size());
      info.shape.emplace_back(size_names.try_emplace(size, fallback).first->second);
    } else {
      info.shape.emplace_back(size);
    }
  }
  return info;
}

std::string shape_text(const std::vector<Dimension>& shape) {
  std::string list;
  for (const Dimension& dimension : shape) {
    if (!list.empty()) list += ", ";
    list += std::visit([](const auto& size) { return text(size); }, dimension);
  }
  return "[" + list + "]";
}

std::string names_text(const std::vector<TensorInfo>& tensors) {
  std::string list;
  for (const TensorInfo& tensor : tensors) {
    list += text(list.empty() ? "" : ", ", "'", tensor.name, "'");
  }
  return list.empty() ? "none" : list;
}

bool allows(const Dimension& dimension, int64_t size) {
  const auto* fixed = std::get_if<int64_t>(&dimension);
  return fixed == nullptr || *fixed == size;
}

}  // namespace

Signature::Signature(const Graph& graph) {
  std::map<int64_t, std::string> size_names = graph.size_names;
  for (const Value* input : graph.inputs()) {
    inputs_.push_back(describe(input->name, *input, size_names));
    has_shape_.push_back(input->has_shape);
  }
  for (const Output& output : graph.outputs()) {
    outputs_.push_back(describe(output.name, *output.value, size_names));
  }
}

bool Signature::is_static() const {
  return std::ranges::all_of(std::views::iota(size_t{0}, inputs_.size()),
                             [&](size_t input) { return is_static(input); });
}

void Signature::check(std::span<const Tensor> tensors) const {
  if (tensors.size() != inputs_.size()) {
    fail<InputError>("the model takes ", inputs_.size(), inputs_.size() == 1 ? " input" : " inputs",
                     " (", names_text(inputs_), "), but got ", tensors.size());
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const TensorInfo& info = inputs_[input];
    const Tensor& tensor = tensors[input];
    require<InputError>(tensor.dtype() == info.dtype, "input '", info.name, "' must be ",
                        name_of(info.dtype), ", but is ", name_of(tensor.dtype()));
    check_shape(input, tensor.shape());
    require<InputError>(tensor.data() != nullptr || tensor.size() == 0, "input '", info.name,
                        "' has no data");
  }
}

std::vector<Tensor> Signature::in_order(const std::map<std::string, Tensor>& named) const {
  for (const auto& [name, tensor] : named) check_name(name);
  std::vector<Tensor> tensors;
  tensors.reserve(inputs_.size());
  for (const TensorInfo& info : inputs_) {
    const auto found = named.find(info.name);
    require<InputError>(found != named.end(), "input '", info.name, "' is missing");
    tensors.push_back(found->second);
  }
  return tensors;
}

size_t Signature::output_index(const std::string& name) const {
  const auto found = std::ranges::find(outputs_, name, &TensorInfo::name);
  if (found == outputs_.end()) {
    fail<InputError>("the model has no output '", name, "'; it gives ", names_text(outputs_));
  }
  return found - outputs_.begin();
}

std::vector<Shape> Signature::shapes_in_order(const std::map<std::string, Shape>& named) const {
  for (const auto& [name, shape] : named) check_name(name);
  std::vector<Shape> shapes(inputs_.size());
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const TensorInfo& info = inputs_[input];
    if (const auto found = named.find(info.name); found != named.end()) {
      shapes[input] = found->second;
      check_shape(input, shapes[input]);
      continue;
    }
    require<InputError>(is_static(input), "input '", info.name, "' ", shape_text(info.shape),
                        " has free dimensions, so its shape must be given");
    for (const Dimension& size : info.shape) shapes[input].push_back(std::get<int64_t>(size));
  }
  return shapes;
}

bool Signature::is_static(size_t input) const {
  return has_shape_[input] && std::ranges::all_of(inputs_[input].shape, [](const Dimension& size) {
           return std::holds_alternative<int64_t>(size);
         });
}

void Signature::check_name(const std::string& name) const {
  if (std::ranges::count(inputs_, name, &TensorInfo::name) == 0) {
    fail<InputError>("the model has no input '", name, "'; it takes ", names_text(inputs_));
  }
}

void Signature::check_shape(size_t input, const Shape& shape) const {
  const TensorInfo& info = inputs_[input];
  if (has_shape_[input] && !std::ranges::equal(info.shape, shape, allows)) {
    fail<InputError>("input '", info.name, "' must have the shape ", shape_text(info.shape),
                     ", but has ", to_string(shape));
  }
  try {
    element_count(shape);
  } catch (const Error& error) {
    fail<InputError>("input '", info.name, "': ", error.what());
  }
}

}  // namespace dwell
