#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include <span>
#include "formats/builder.h"

namespace dwell::onnx {

/// A list of tensors, which no graph knows. It is a list of values while its length and the places
/// that nodes name are known. Otherwise it is a recipe for any item, or it is *packed* into
/// three tensors of rank 1: the elements of all items, their shapes, and the number of elements in
/// each. A position is an integer of one element, and counts from the end if it is negative.
class Sequence {
 public:
  using Packed = std::array<Value*, 3>;

  Sequence(DType dtype, std::vector<Value*> items);
  /// Packed items must have one rank, which is unknown until there is an item.
  Sequence(const Packed& packed, std::optional<int> rank);

  /// Adds the item at a position, which is a list of one that may be out of range.
  using Make =
      std::function<Value*(const Builder&, std::span<Value* const> sources, Value* position)>;
  /// `count` items of one rank, each made from the sources where it is read.
  static Sequence generate(const Builder& builder, Value* count, std::vector<Value*> sources,
                           int rank, Make make);

  /// Gives a value of the caller's graph to a body.
  using Capture = std::function<Value*(Value*)>;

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
  /// The first source has the items' type.
  struct Recipe {
    Value* count;
    std::vector<Value*> sources;
    Make make;
  };
  Sequence(Recipe recipe, int rank);
  bool is_list() const { return !packed_ && !recipe_; }
  /// The same items, so that reading one takes a time that does not grow with their number.
  Sequence as_recipe(const Builder& builder) const;
  /// Joins the parts that `parts_of` makes of each item, in a loop.
  std::vector<Value*> join_each(
      const Builder& builder, int64_t axis,
      const std::function<std::vector<Value*>(const Builder&, Value*)>& parts_of) const;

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
  std::optional<Recipe> recipe_;
  /// Unless it is a list.
  std::optional<int> item_rank_;
};

}  // namespace dwell::onnx
