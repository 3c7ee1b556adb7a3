#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/builder.h"
#include "formats/tflite/file.h"
#include "formats/tflite/tensor_table.h"
#include "graph/graph.h"

namespace dwell::tflite {

/// One operator of the file, as its translator sees it. A tensor is "stored" as the file has it,
/// and "real" once it is dequantized.
class Operation {
 public:
  Operation(const File& file, const schema::Operator& entry, TensorTable& tensors, Graph& graph);

  const File& file() const { return file_; }
  const schema::Operator& entry() const { return entry_; }
  /// The options, or the schema's defaults if the operator has none of this type.
  template <class Options>
  const Options& options() const {
    const bool present = entry_.options() != nullptr &&
                         entry_.options_type() == schema::OptionsTraits<Options>::enum_value;
    return *static_cast<const Options*>(present ? entry_.options() : empty_table());
  }
  Bytes custom_options() const { return file_.custom_options(entry_); }
  /// Custom options that are a C structure of integers.
  template <size_t kCount>
  std::array<int32_t, kCount> raw_options() const {
    std::array<int32_t, kCount> fields = {};
    require(custom_options().size() >= sizeof(fields), "its options are cut off");
    std::memcpy(fields.data(), custom_options().data(), sizeof(fields));
    return fields;
  }
  /// The operator that writes input 0, if it has this type.
  std::optional<Operation> producer(std::string_view type) const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != -1; }
  bool is_quantized(int index) const { return tensors_.is_quantized(tensor(index)); }
  Quantization quantization(int index, std::optional<int> axis = {}) const;
  bool has_blocks(int index) const { return tensors_.blocks(tensor(index)) != nullptr; }
  DType output_type(int index = 0) const { return tensors_.dtype(output(index)); }
  /// Empty for an output that is not quantized.
  std::optional<Quantization> output_quantization() const;

  Value* stored(int index) { return tensors_.value(tensor(index)); }
  Value* real(int index);
  void claim_state(int index) { tensors_.claim_state(tensor(index)); }
  /// For operators that work on stored values and so ignore any change of scale.
  Value* real_at_output_scale(int index);
  /// An input whose elements must be known when the model loads.
  Shape integers(int index);
  int64_t integer(int index);

  Builder builder() const { return {graph_, tensors_.name(outputs_[0])}; }
  template <class Kind>
  Value* add(Kind op, std::vector<Value*> inputs) {
    return graph_.add(std::move(op), std::move(inputs), {tensors_.name(outputs_[0])});
  }
  Value* constant(Tensor data) { return graph_.add_constant(std::move(data)); }
  Value* constant(const Shape& elements);
  Value* to_channels_first(Value* image);
  Value* to_channels_last(Value* image);
  Value* activate(Value* x, schema::Activation activation);

  /// Quantizes a real result, if the output is quantized.
  Value* to_stored(Value* result) const;
  void set_stored(Value* result, int index = 0);
  void set_real(Value* result) { set_stored(to_stored(result)); }

 private:
  static const void* empty_table();
  Value* real_from_blocks(int index);
  int64_t tensor(int index) const;
  int64_t output(int index) const;

  const File& file_;
  const schema::Operator& entry_;
  TensorTable& tensors_;
  Graph& graph_;
  Shape inputs_;
  Shape outputs_;
};

/// Throws for NONE too.
Instruction activation_step(schema::Activation activation);

/// Throws unless the size is known when the model loads.
int64_t fixed_size(const Value& value, int64_t axis);

}  // namespace dwell::tflite
