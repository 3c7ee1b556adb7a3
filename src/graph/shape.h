// Until a plan fixes the input sizes, a dimension may be free: a symbol far below any real size.
// Equal symbols are equal sizes, which lets passes match shapes in a dynamic model.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dwell/tensor.h"

namespace dwell {

inline constexpr int64_t kFirstSymbol = -(int64_t{1} << 62);
inline constexpr int64_t kSymbolCount = int64_t{1} << 60;

constexpr bool is_free(int64_t size) {
  return size >= kFirstSymbol && size < kFirstSymbol + kSymbolCount;
}
/// A symbol that equals no other.
int64_t new_free_size();

bool is_static(std::span<const int64_t> shape);
/// The product of the sizes that are neither free nor 0. Throws if no tensor can have the shape.
int64_t spanned_elements(std::span<const int64_t> shape);
/// The product of static sizes. Throws if it is negative or beyond any real tensor.
int64_t element_count(std::span<const int64_t> shape);
Shape dense_pitches(std::span<const int64_t> shape);
/// "[1, 3, ?, ?]".
std::string to_string(std::span<const int64_t> shape);

/// Wraps a negative axis, and throws if it is out of range.
int normalize_axis(int64_t axis, size_t rank);
/// The same for an index into an axis of `size`.
int64_t normalize_index(int64_t index, int64_t size);
/// NumPy's broadcasting. Throws if the shapes cannot match.
Shape broadcast(const Shape& a, const Shape& b);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// Throws unless such a tensor is within the limits. Free and empty axes count as 1, since loops
/// and pitches still span the others.
void check_tensor(DType dtype, std::span<const int64_t> shape);

}  // namespace dwell
