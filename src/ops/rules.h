// What the operators' shape rules share. A rule says as much as its inputs allow: a static size,
// else a symbol that it can prove unchanged, else a new symbol, else not even the rank.
#pragma once

#include <initializer_list>
#include <optional>

#include "base/limits.h"
#include "graph/graph.h"

namespace dwell {

/// Throws unless the first `required` inputs are present, and at most `optional` follow.
void check_inputs(const Node& node, size_t required, size_t optional = 0);
/// Throws `UnsupportedError` for any other type. `role` names the value in the message.
void check_type(const Value& value, std::initializer_list<DType> types, std::string_view role);

/// Throws unless the two have one type.
void check_same_type(const Value& a, const Value& b);

/// Sets an output, by default the first. Without a shape, its rank is unknown.
void set_output(const Node& node, DType dtype, std::optional<Shape> shape, size_t index = 0);
/// In multiply-adds, a step of a plain loop: no matrix routine lets it share its loads.
inline constexpr double kLoopStepCost = 16;

std::optional<Shape> shape_of(const Value& value);
/// What all the inputs broadcast to.
std::optional<Shape> common_shape(const Node& node);
Shape free_shape(size_t rank);
/// The value's shape, which must have this rank.
Shape shape_of_rank(const Value& value, size_t rank, std::string_view role);
/// Whether two sizes can turn out equal.
constexpr bool may_equal(int64_t a, int64_t b) { return a == b || is_free(a) || is_free(b); }

/// A list of sizes, axes or pads, with a new symbol for each entry that is not known. Nothing if
/// even its length is not.
std::optional<Shape> integer_list(const Value& value, std::string_view role);

/// Whether the value is an int32, int64 or boolean tensor so small that inference follows its
/// elements.
bool is_followed(const Value& value);
/// The known elements of such a value as an int64 tensor, which a reference implementation can
/// move about, symbols and all.
std::optional<Tensor> followed_elements(const Value& value);
/// Those of every input, if the output is followed too.
std::optional<std::vector<Tensor>> followed_inputs(const Node& node);
/// Gives the output the known elements of input 0, moved by the node's reference implementation.
/// That may read the other inputs only through the node.
void move_elements(const Node& node);

struct ScaleAndZero {
  float scale = 1;
  int32_t zero_point = 0;
};

/// Throws unless the value is quantized with one scale.
ScaleAndZero per_tensor(const Value& value);

}  // namespace dwell
