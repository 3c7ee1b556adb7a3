#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "formats/builder.h"

namespace dwell::onnx {

/// A list of tensors, which no graph knows. It is a list of values while its length and the places
/// that nodes name are known. Otherwise it is *packed* into three tensors of rank 1: the elements
/// of all items, their shapes, and the number of elements in each. A position is an integer of one
/// element, and counts from the end if it is negative.
class Sequence {
 public:
  using Packed = std::array<Value*, 3>;

  Sequence(DType dtype, std::vector<Value*> items);
  /// Packed items must have one rank, which is unknown until there is an item.
  Sequence(const Packed& packed, std::optional<int> rank);

  /// `count` items, each of which `make` adds for its position with a builder of its own.
  /// `capture` gives it a value of the caller's graph.
  using Capture = std::function<Value*(Value*)>;
  using Make = std::function<Value*(const Builder&, const Capture& capture, Value* position)>;
  static Sequence generate(const Builder& builder, DType dtype, Value* count, const Make& make);

  /// Throws if the items differ in it.
  std::optional<int> rank() const;
  Packed packed(const Builder& builder) const;
  /// The same items in another graph.
  Sequence captured(const Capture& capture) const;

  /// An int64 scalar.
  Value* length(const Builder& builder) const;
  Value* at(const Builder& builder, Value* position) const;
  /// A null position is the end.
  Sequence inserted(const Builder& builder, Value* item, Value* position) const;
  Sequence erased(const Builder& builder, Value* position) const;
  Value* joined(const Builder& builder, int64_t axis, bool is_new_axis) const;

 private:
  /// Where each of the packed lists holds the item at `position`, as lists of one.
  struct Place {
    Packed begin;
    Packed end;
  };
  Place locate(const Builder& builder, const Packed& lists, Value* position) const;
  /// The packed lists with `middle`, which may hold nulls, between `begin` and `end`.
  static Packed spliced(const Builder& builder, Packed lists, const Place& place,
                        const Packed& middle);

  DType dtype_;
  std::vector<Value*> items_;
  std::optional<Packed> packed_;
  std::optional<int> packed_rank_;
};

}  // namespace dwell::onnx
