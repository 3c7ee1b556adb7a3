#pragma once

#include "dwell/tensor.h"
#include "formats/onnx/proto.h"
#include "formats/read.h"

namespace dwell::onnx {

/// The type that a `TensorProto.DataType` code stands for. Throws if Dwell lacks it.
DType to_dtype(int64_t data_type);
int64_t to_data_type(DType dtype);

/// A type of quantized integers that Dwell lacks, and holds in a wider one.
struct NarrowType {
  std::string_view name;
  int64_t data_type;
  int bits;
  DType held_as;
  float lowest;
  float highest;
};

/// Null for any other code.
const NarrowType* narrow_type(int64_t data_type);

/// Copies the elements from wherever they are: raw bytes, a typed field or an external file.
Tensor read_tensor(const TensorProto& proto, const ModelFile& file);
/// The same, and widens the elements of a narrow type.
Tensor read_widened_tensor(const TensorProto& proto, const ModelFile& file);

}  // namespace dwell::onnx
