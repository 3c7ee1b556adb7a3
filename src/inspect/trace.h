// The file's tensors as a device computes them, for `dwell compare`.
//
// Passes transpose, permute, rescale and merge tensors, so a name in a plan proves little. A stored
// tensor counts as one of the file's only if it comes from the same node, and the reference
// implementations give the same values for both. The kernels under test have no say in that.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dwell/model.h"

namespace dwell {

struct FileTensor {
  std::string name;
  /// The file's node that makes it.
  std::string node;
  DType dtype = DType::f32;
  std::optional<Quantization> quantization;
  bool is_output = false;
  /// False for a float inside a quantized layer: asking for it would take the layer out of 8 bits.
  bool can_be_asked = true;
  /// Its real values in the graph as read.
  Tensor plain;
};

struct Reading {
  /// Real values, in the file's layout.
  Tensor values;
  /// The step that stores it, in a plan that was not changed to show it.
  std::optional<size_t> step;
};

using Readings = std::map<std::string, Reading>;

class Tracer {
 public:
  /// The model must have kept its files.
  Tracer(Model model, std::vector<Tensor> inputs);

  /// The inputs and all that depends on them, in order.
  const std::vector<FileTensor>& tensors() const { return tensors_; }
  bool is_quantized() const { return is_quantized_; }

  /// The inputs, the outputs, and whatever else the plans of a model of the same files store.
  Readings as_run(const Model& model) const;
  /// From another plan, whose outputs these tensors are.
  Readings as_asked(LoadOptions options, std::span<const FileTensor* const> wanted) const;

 private:
  Model model_;
  std::vector<Tensor> inputs_;
  std::vector<FileTensor> tensors_;
  bool is_quantized_ = false;
};

/// As float32, and dequantized if integers have one scale.
Tensor real_tensor(const Tensor& stored, const std::optional<Quantization>& quantization);

struct Distance {
  double largest = 0;
  /// The norm of the differences over that of the expected values.
  double relative = 0;
};

/// Between float32 tensors of one size. It is infinite where only one of them is NaN.
Distance distance(const Tensor& actual, const Tensor& expected);

}  // namespace dwell
