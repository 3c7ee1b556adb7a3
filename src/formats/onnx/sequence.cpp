#include "formats/onnx/sequence.h"

#include <algorithm>

#include "base/errors.h"
#include "base/limits.h"
#include "formats/control_flow.h"
#include "ops/math/accumulate.h"
#include "ops/shape/concat.h"
#include "ops/shape/gather.h"
#include "ops/shape/slice.h"

namespace dwell::onnx {
namespace {

enum List : uint8_t { kElements, kShapes, kCounts };

Sequence::Packed pack_item(const Builder& builder, Value* item) {
  Value* elements = builder.reshape(item, {-1});
  return {elements, builder.shape_of(item), builder.shape_of(elements)};
}

std::optional<int64_t> known_position(const Value* position) {
  if (position == nullptr || !position->constant) return std::nullopt;
  require(position->constant->size() == 1, "the position must have one element");
  return to_vector<int64_t>(*position->constant)[0];
}

std::optional<int> common_rank(std::optional<int> rank, const Value& item) {
  require<UnsupportedError>(rank.value_or(rank_of(item)) == rank_of(item),
                            "a sequence whose length or positions depend on values must hold "
                            "tensors of one rank");
  return item.rank();
}

}  // namespace

Sequence::Sequence(DType dtype, std::vector<Value*> items)
    : dtype_(dtype), items_(std::move(items)) {
  // Each insertion copies the list.
  MemoryLimit::claim(static_cast<int64_t>(items_.size() * sizeof(void*)));
  for (const Value* item : items_) {
    require(item->dtype == dtype, "a sequence of ", name_of(dtype), " cannot hold ",
            name_of(item->dtype));
  }
}

Sequence::Sequence(const Packed& packed, std::optional<int> rank)
    : dtype_(packed[kElements]->dtype), packed_(packed), item_rank_(rank) {}

Sequence::Sequence(Recipe recipe, int rank)
    : dtype_(recipe.sources[0]->dtype), recipe_(std::move(recipe)), item_rank_(rank) {}

Sequence Sequence::generate(const Builder& builder, Value* count, std::vector<Value*> sources,
                            int rank, Make make) {
  // Beyond this a loop is cheaper than the nodes.
  constexpr int64_t kLongestList = 1024;
  const std::optional<int64_t> known = known_position(count);
  if (!known || *known > kLongestList) return {{count, std::move(sources), std::move(make)}, rank};
  std::vector<Value*> items;
  items.reserve(std::max<int64_t>(*known, 0));
  for (int64_t position = 0; position < *known; ++position) {
    items.push_back(make(builder, sources, builder.list({position})));
  }
  return {sources[0]->dtype, std::move(items)};
}

Sequence Sequence::as_recipe(const Builder& builder) const {
  if (recipe_) return *this;
  const std::optional<int> known_rank = rank();
  if (!known_rank) fail<UnsupportedError>("it reads a sequence that may still be empty");
  const Packed lists = packed(builder);
  Value* count = builder.shape_of(lists[kCounts]);
  Value* shapes = *known_rank > 0
                      ? builder.reshape_to(lists[kShapes], {count, builder.list({*known_rank})})
                      : lists[kShapes];
  const auto make = [is_scalar = *known_rank == 0](
                        const Builder& inner, std::span<Value* const> sources, Value* position) {
    const auto pick = [&](Value* list) { return inner.add(Gather(0), {list, position}); };
    if (is_scalar) return inner.reshape(pick(sources[0]), {});
    Value* end = pick(sources[3]);
    Value* begin = inner.combine(Function::sub, end, pick(sources[2]));
    return inner.reshape_to(inner.add(Slice(), {sources[0], begin, end}),
                            {inner.reshape(pick(sources[1]), {-1})});
  };
  Value* ends = builder.add(Accumulate(), {lists[kCounts]});
  return {{count, {lists[kElements], shapes, lists[kCounts], ends}, make}, *known_rank};
}

std::vector<Value*> Sequence::join_each(
    const Builder& builder, int64_t axis,
    const std::function<std::vector<Value*>(const Builder&, Value*)>& parts_of) const {
  const Sequence indexed = as_recipe(builder);
  const auto read = [&](Subgraph& body, Value* turn, const auto& /*carried*/) {
    const Builder inner = builder.in(body.graph());
    Value* item = indexed.captured(std::bind_front(&Subgraph::capture, &body)).at(inner, turn);
    LoopTurn result;
    for (Value* part : parts_of(inner, item)) result.parts.push_back({part, {axis}});
    return result;
  };
  return add_loop(builder, {.most_turns = indexed.length(builder)}, read);
}

std::optional<int> Sequence::rank() const {
  std::optional<int> rank = item_rank_;
  for (const Value* item : items_) rank = common_rank(rank, *item);
  return rank;
}

Sequence::Packed Sequence::packed(const Builder& builder) const {
  if (packed_) return *packed_;
  if (recipe_) {
    const std::vector<Value*> lists = join_each(builder, 0, [](const Builder& inner, Value* item) {
      const Packed parts = pack_item(inner, item);
      return std::vector(parts.begin(), parts.end());
    });
    return {lists[kElements], lists[kShapes], lists[kCounts]};
  }
  if (items_.empty()) {
    return {builder.constant(Tensor(dtype_, {0})), builder.list({}), builder.list({})};
  }
  std::array<std::vector<Value*>, 3> parts;
  for (Value* item : items_) {
    for (size_t list = 0; Value * part : pack_item(builder, item)) parts[list++].push_back(part);
  }
  Packed lists;
  std::ranges::transform(parts, lists.begin(),
                         [&](const auto& all) { return builder.add(Concat(0), all); });
  return lists;
}

Sequence Sequence::captured(const Capture& capture) const {
  Sequence copy = *this;
  std::ranges::transform(items_, copy.items_.begin(), capture);
  if (copy.packed_) std::ranges::transform(*copy.packed_, copy.packed_->begin(), capture);
  if (copy.recipe_) {
    copy.recipe_->count = capture(copy.recipe_->count);
    std::ranges::transform(copy.recipe_->sources, copy.recipe_->sources.begin(), capture);
  }
  return copy;
}

Value* Sequence::length(const Builder& builder) const {
  if (recipe_) return builder.reshape(recipe_->count, {});
  if (!packed_) return builder.constant(make_scalar<int64_t>(std::ssize(items_)));
  return builder.reshape(builder.shape_of((*packed_)[kCounts]), {});
}

Sequence::Place Sequence::locate(const Builder& builder, const Packed& lists,
                                 Value* position) const {
  // Gather wraps the position, and refuses one that is out of range.
  Value* index = builder.reshape(builder.cast(position, DType::i64), {1});
  const auto pick = [&](Value* list) { return builder.add(Gather(0), {list, index}); };
  const auto plus = [&](Value* x, Value* y) { return builder.combine(Function::add, x, y); };
  Accumulate sums_before;
  sums_before.exclusive = true;
  Value* rank_list = builder.list({rank().value_or(0)});
  Value* item = pick(builder.count_to(builder.shape_of(lists[kCounts])));
  const Packed begin = {pick(builder.add(sums_before, {lists[kCounts]})),
                        builder.combine(Function::mul, item, rank_list), item};
  return {begin,
          {plus(begin[kElements], pick(lists[kCounts])), plus(begin[kShapes], rank_list),
           plus(item, builder.list({1}))}};
}

Sequence::Packed Sequence::spliced(const Builder& builder, Packed lists, const Place& place,
                                   const Packed& middle) {
  for (size_t index = 0; Value * &list : lists) {
    std::vector<Value*> parts = {
        builder.add(Slice(), {list, builder.list({0}), place.begin[index]}), middle[index],
        builder.add(Slice(), {list, place.end[index], builder.list({INT64_MAX})})};
    std::erase(parts, nullptr);
    list = builder.add(Concat(0), std::move(parts));
    ++index;
  }
  return lists;
}

Value* Sequence::at(const Builder& builder, Value* position) const {
  if (const std::optional<int64_t> known = known_position(position); known && is_list()) {
    return items_[normalize_index(*known, std::ssize(items_))];
  }
  const Sequence indexed = as_recipe(builder);
  return indexed.recipe_->make(builder, indexed.recipe_->sources,
                               builder.reshape(builder.cast(position, DType::i64), {1}));
}

Sequence Sequence::inserted(const Builder& builder, Value* item, Value* position) const {
  const int64_t count = std::ssize(items_);
  const std::optional<int64_t> known = position == nullptr ? count : known_position(position);
  if (known && is_list()) {
    std::vector<Value*> items = items_;
    items.insert(items.begin() + (*known == count ? count : normalize_index(*known, count)), item);
    return {dtype_, std::move(items)};
  }
  Packed lists = packed(builder);
  const Packed parts = pack_item(builder, item);
  const auto append = [&](Value* list, Value* part) {
    return builder.add(Concat(0), {list, part});
  };
  Packed appended;
  std::ranges::transform(lists, parts, appended.begin(), append);
  Sequence longer(appended, common_rank(rank(), *item));
  if (position == nullptr) return longer;

  // The end is a position too, so the places are those of the longer sequence.
  Value* index = builder.cast(position, DType::i64);
  Value* is_negative = builder.compare(Compare::Kind::less, index, builder.list({0}));
  index = builder.combine(Function::sub, index, builder.cast(is_negative, DType::i64));
  const Packed begin = longer.locate(builder, appended, index).begin;
  return {spliced(builder, lists, {begin, begin}, parts), longer.rank()};
}

Sequence Sequence::erased(const Builder& builder, Value* position) const {
  if (position == nullptr) position = builder.list({-1});
  if (const std::optional<int64_t> known = known_position(position); known && is_list()) {
    std::vector<Value*> items = items_;
    items.erase(items.begin() + normalize_index(*known, std::ssize(items)));
    return {dtype_, std::move(items)};
  }
  const Packed lists = packed(builder);
  return {spliced(builder, lists, locate(builder, lists, position), {}), rank()};
}

Value* Sequence::joined(const Builder& builder, int64_t axis, bool is_new_axis) const {
  const Shape new_axes = is_new_axis ? Shape{axis} : Shape{};
  if (is_list()) {
    require(!items_.empty(), "the sequence is empty");
    std::vector<Value*> parts;
    parts.reserve(items_.size());
    for (Value* item : items_) parts.push_back(builder.unsqueeze(item, new_axes));
    return builder.add(Concat(axis), std::move(parts));
  }
  return join_each(builder, axis, [&](const Builder& inner, Value* item) {
    return std::vector{inner.unsqueeze(item, new_axes)};
  })[0];
}

}  // namespace dwell::onnx
