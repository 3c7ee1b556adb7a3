// Each family of operators has one file, which ends in a table with one row per operator.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <array>
#include "formats/onnx/translation.h"

namespace dwell::onnx {

struct Operator {
  std::string_view type;
  /// Adds the operator's nodes, and returns its first output.
  Value* (*translate)(Translation& node);
  /// Empty for the standard domain.
  std::string_view domain;
};

inline constexpr std::string_view kMicrosoft = "com.microsoft";
/// The operators without a row: the reader itself follows them into their bodies.
inline constexpr std::array<std::string_view, 3> kControlFlow = {"If", "Loop", "Scan"};

std::span<const Operator> activation_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> conv_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> fused_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> linear_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pool_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduce_operators();
std::span<const Operator> reshape_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> sequence_operators();

template <Function kFunction>
Value* unary(Translation& node) {
  return node.apply(kFunction, node.input(0));
}

/// "type", or "domain.type".
std::string full_name(std::string_view domain, std::string_view type);
/// The rows of all families.
std::vector<Operator> all_operators();
/// Null if Dwell lacks the operator.
const Operator* find_operator(std::string_view domain, std::string_view type);

}  // namespace dwell::onnx
