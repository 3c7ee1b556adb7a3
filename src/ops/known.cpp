#include "ops/known.h"

#include "graph/tensors.h"

namespace dwell {

std::optional<Shape> known_integers(const Value& value) {
  if (is_float(value.dtype)) return std::nullopt;
  if (value.constant) return to_vector<int64_t>(*value.constant);
  return value.elements;
}

std::optional<Shape> known_indices(const Value& value, int64_t size) {
  std::optional<Shape> indices = known_integers(value);
  if (!indices) return std::nullopt;
  for (int64_t& index : *indices) {
    if (index < -size || index >= size) return std::nullopt;
    if (index < 0) index += size;
  }
  return indices;
}

std::optional<float> known_scalar(const Value& value) {
  if (value.dtype != DType::f32 || !value.constant || value.constant->size() != 1) {
    return std::nullopt;
  }
  return value.constant->elements<float>()[0];
}

}  // namespace dwell
