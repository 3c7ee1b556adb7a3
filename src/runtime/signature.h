#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "dwell/model.h"
#include "graph/graph.h"

namespace dwell {

/// A model's inputs and outputs, and the checks of what a caller passes. Each failed check throws
/// an `InputError` that says what was expected. Free dimensions of the same name may differ.
class Signature {
 public:
  Signature() = default;
  explicit Signature(const Graph& graph);

  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  /// Whether no input has a free dimension.
  bool is_static() const;

  /// Allocates nothing unless it fails.
  void check(std::span<const Tensor> tensors) const;
  /// The tensors in the order of `inputs()`.
  std::vector<Tensor> in_order(const std::map<std::string, Tensor>& named) const;
  size_t output_index(const std::string& name) const;
  /// The checked shapes in the order of `inputs()`. Static ones may be left out.
  std::vector<Shape> shapes_in_order(const std::map<std::string, Shape>& named) const;

 private:
  bool is_static(size_t input) const;
  void check_name(const std::string& name) const;
  void check_shape(size_t input, const Shape& shape) const;

  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  /// False for an input whose file does not even give its rank.
  std::vector<bool> has_shape_;
};

}  // namespace dwell
