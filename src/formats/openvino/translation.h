#pragma once

#include <optional>
#include <string>
#include <vector>

#include <functional>
#include <map>
#include "formats/builder.h"
#include "formats/openvino/document.h"
#include "formats/openvino/weights.h"

namespace dwell::openvino {

/// The values of a body's Parameters or Results, by the positions of those layers.
using LayerValues = std::map<size_t, Value*>;

/// One layer while it is translated: what it reads, and the means to add its nodes. A tensor that
/// is float16 in the file is float32 here.
class Translation : public Builder {
 public:
  Translation(Builder builder, Layer& translated, int64_t version, std::vector<Value*> inputs,
              Weights& weights)
      : Builder(std::move(builder)),
        layer(translated),
        attributes(translated.attributes),
        opset(version),
        inputs_(std::move(inputs)),
        weights_(weights) {}

  bool is_legacy() const { return opset == 0; }

  /// Throws if the input is absent.
  Value* input(size_t index) const;
  /// Null if the input is absent.
  Value* optional_input(size_t index) const;
  /// Every input, of which there is at least one.
  std::vector<Value*> all_inputs() const;
  /// These throw unless the input is a constant of such a kind.
  Tensor constant_input(size_t index) const;
  Shape integers(size_t index) const;
  int64_t integer(size_t index) const;
  float real(size_t index) const;

  /// A constant from the .bin file. Without a shape, it is a list.
  Value* read(const Blob& blob, std::optional<Shape> shape = {}) const;
  /// The same for a legacy layer's blob of this name. Null if there is none.
  Value* optional_blob(const std::string& name, std::optional<Shape> shape = {}) const;
  Value* blob(const std::string& name, std::optional<Shape> shape = {}) const;
  /// The shape that the file gives an output, which must be static.
  const Shape& declared_shape(size_t output = 0) const;

  /// Refuses any way to broadcast but NumPy's.
  void expect_broadcasting() const;
  DType index_type(std::string_view attribute) const;
  /// Returns the first, for the translator to return.
  Value* set_outputs(const std::vector<Value*>& outputs);

  const Layer& layer;
  Attributes& attributes;
  /// 0 in a legacy file.
  int64_t opset;
  bool is_in_quantized_model = false;
  /// Whether only the indices of Gather layers read the output.
  bool gives_only_indices = false;
  /// Adds the layers of one of `layer.bodies` to a graph, and returns its Results.
  std::function<LayerValues(size_t body, Graph& graph, const LayerValues& parameters)> add_body;
  /// A translator returns its first output, and lists any others here.
  std::vector<Value*> further_outputs;

 private:
  std::vector<Value*> inputs_;
  Weights& weights_;
};

}  // namespace dwell::openvino
