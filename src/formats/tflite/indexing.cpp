// Operators that pick, join or surround elements. All but CONCATENATION copy stored values,
// whatever the scales.
#include "ops/shape/gather.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "formats/composites.h"
#include "formats/integers.h"
#include "formats/tflite/translators.h"
#include "ops/known.h"
#include "ops/rules.h"
#include "ops/shape/concat.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"
#include "ops/shape/slice.h"

namespace dwell::tflite {
namespace {

/// Beyond any axis, and so clamped to its end.
constexpr int64_t kFar = std::numeric_limits<int32_t>::max();

/// The operands of a Slice, gathered axis by axis.
class Cuts {
 public:
  explicit Cuts(const Operation& op) : builder_(op.builder()) {}

  /// The bounds are lists of one, which may be computed.
  Cuts& add(int64_t axis, Value* start, Value* end, int64_t step = 1) {
    axes_.push_back(axis);
    starts_.push_back(start);
    ends_.push_back(end);
    steps_.push_back(step);
    return *this;
  }
  Cuts& add(int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
    return add(axis, builder_.list({start}), builder_.list({end}), step);
  }

  Value* apply(Value* x) const {
    if (axes_.empty()) return builder_.add(Reshape(Reshape::Rule::identity), {x});
    return builder_.add(Slice(),
                        {x, builder_.add(Concat(0), starts_), builder_.add(Concat(0), ends_),
                         builder_.list(axes_), builder_.list(steps_)});
  }

 private:
  Builder builder_;
  Shape axes_;
  std::vector<Value*> starts_;
  std::vector<Value*> ends_;
  Shape steps_;
};

/// One of the `count` integers of an input, as an int64 list of one.
Value* entry_of(Operation& op, int input, int64_t entry, int64_t count) {
  Value* list = op.stored(input);
  require(list->shape == Shape{count}, "input '", list->name, "' must hold ", count, " integers");
  return op.builder().slice(op.builder().cast(list, DType::i64), 0, entry, entry + 1);
}

void set_pieces(Operation& op, const std::vector<Value*>& pieces) {
  for (int index = 0; Value * piece : pieces) op.set_stored(piece, index++);
}

/// From a pair for each axis to the order that Pad takes.
Value* pads_of(Operation& op, Value* pairs) {
  const Builder builder = op.builder();
  require(pairs->shape == Shape{rank_of(*op.stored(0)), 2}, "expected two pads per axis");
  return builder.reshape(builder.transpose(builder.cast(pairs, DType::i64), {1, 0}), {-1});
}

Value* padded(Operation& op, const Pad& padding, Value* pairs) {
  return op.add(padding, {op.stored(0), pads_of(op, pairs)});
}

Pad zero_padding(const Operation& op) {
  Pad padding;
  if (const auto parameters = op.output_quantization()) padding.fill = parameters->zero_points[0];
  return padding;
}

/// For Pad: the pads or crops at both ends of each axis that has blocks, times `sign`.
Value* block_margins(Operation& op, int64_t sign) {
  const Builder builder = op.builder();
  const int64_t count = std::ssize(op.integers(1));
  const Shape known = integer_list(*op.stored(2), "the margins").value_or(Shape());
  const auto is_usable = [](int64_t size) { return is_free(size) || (size >= 0 && size <= kFar); };
  require(std::ssize(known) == 2 * count && count < rank_of(*op.stored(0)) &&
              std::ranges::all_of(known, is_usable),
          "the margins ", to_string(known), " do not fit its blocks");
  const Integers margins = Integers(builder, builder.reshape(op.stored(2), {-1})) * sign;
  std::vector<Value*> pads;
  for (const int64_t side : {0, 1}) {
    for (int64_t axis = 0; axis < op.stored(0)->rank(); ++axis) {
      pads.push_back(axis >= 1 && axis <= count ? margins[2 * (axis - 1) + side]
                                                : builder.list({0}));
    }
  }
  return builder.add(Concat(0), pads);
}

}  // namespace

void concatenation(Operation& op) {
  const auto& options = op.options<schema::ConcatenationOptions>();
  std::vector<Value*> pieces = {op.real(0)};
  for (int index = 1; index < op.input_count(); ++index) pieces.push_back(op.real(index));
  op.set_real(op.activate(op.add(Concat(options.axis()), pieces), options.activation()));
}

void pack(Operation& op) {
  const int axis =
      normalize_axis(op.options<schema::PackOptions>().axis(), rank_of(*op.stored(0)) + 1);
  std::vector<Value*> pieces(op.input_count());
  for (int index = 0; index < op.input_count(); ++index) {
    pieces[index] = op.add(Reshape(Reshape::Rule::unsqueeze, {axis}), {op.stored(index)});
  }
  op.set_stored(op.add(Concat(axis), pieces));
}

void unpack(Operation& op) {
  Value* x = op.stored(0);
  const int axis = normalize_axis(op.options<schema::UnpackOptions>().axis(), rank_of(*x));
  require(may_equal(x->shape[axis], op.output_count()),
          "it needs one output for each index of axis ", axis);
  std::vector<Value*> pieces = add_even_split(op.builder(), x, axis, op.output_count());
  for (Value*& piece : pieces) piece = op.add(Reshape(Reshape::Rule::squeeze, {axis}), {piece});
  set_pieces(op, pieces);
}

void split(Operation& op) {
  Value* x = op.stored(1);
  const int axis = normalize_axis(op.integer(0), rank_of(*x));
  set_pieces(op, add_even_split(op.builder(), x, axis, op.output_count()));
}

void split_v(Operation& op) {
  Value* x = op.stored(0);
  const int axis = normalize_axis(op.integer(2), rank_of(*x));
  set_pieces(op, add_split(op.builder(), x, axis, op.stored(1), op.output_count()));
}

void slice(Operation& op) {
  const Builder builder = op.builder();
  Value* x = op.stored(0);
  Cuts cuts(op);
  for (int axis = 0; axis < rank_of(*x); ++axis) {
    Value* start = entry_of(op, 1, axis, x->rank());
    Value* size = entry_of(op, 2, axis, x->rank());
    // What is not yet known passes as 0.
    const auto known = [](const Value* value) {
      return value->constant ? value->constant->elements<int64_t>()[0] : 0;
    };
    const int64_t limit = is_free(x->shape[axis]) ? kFar : x->shape[axis];
    require(known(start) >= 0 && known(size) >= -1 &&
                std::max<int64_t>(known(size), 0) <= limit - known(start),
            "the slice lies outside axis ", axis, " of ", to_string(x->shape));
    const bool to_end = known(size) == -1;
    if (to_end && start->constant && known(start) == 0) continue;
    Value* end = to_end ? builder.list({kFar}) : builder.combine(Function::add, start, size);
    if (!size->constant) {
      Value* is_open = builder.compare(Compare::Kind::less, size, builder.list({0}));
      end = builder.where(is_open, builder.list({kFar}), end);
    }
    cuts.add(axis, start, end);
  }
  op.set_stored(cuts.apply(x));
}

void strided_slice(Operation& op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  const Builder builder = op.builder();
  const Shape steps = op.integers(3);
  const int count = static_cast<int>(steps.size());
  require(count < 32, "it has too many strides");
  const auto has = [](int32_t mask, int entry) { return (mask >> entry & 1) != 0; };
  int unnamed_axes = rank_of(*op.stored(0));
  for (int entry = 0; entry < count; ++entry) {
    if (!has(options.ellipsis_mask() | options.new_axis_mask(), entry)) --unnamed_axes;
  }
  require(unnamed_axes >= 0, "it slices more axes than its input has");

  Cuts cuts(op);
  Shape dropped;
  Shape inserted;
  int64_t axis = 0;
  for (int entry = 0; entry < count; ++entry) {
    if (has(options.ellipsis_mask(), entry)) {
      axis += std::exchange(unnamed_axes, 0);
      continue;
    }
    if (has(options.new_axis_mask(), entry)) {
      inserted.push_back(axis - std::ssize(dropped) + std::ssize(inserted));
      continue;
    }
    const int64_t step = steps[entry];
    Value* start = has(options.begin_mask(), entry) ? builder.list({step > 0 ? 0 : -1})
                                                    : entry_of(op, 1, entry, count);
    const auto after = [&](Value* size) { return builder.combine(Function::add, start, size); };
    // Going backwards from before the front leaves nothing, where a Slice would start at 0.
    const auto unless_past_front = [&](Value* end) {
      if (step > 0 || has(options.begin_mask(), entry)) return end;
      Value* wrapped = after(builder.size_along(op.stored(0), axis));
      Value* zero = builder.list({0});
      return builder.where(builder.compare(Compare::Kind::less, wrapped, zero), zero, end);
    };
    if (has(options.shrink_axis_mask(), entry)) {
      Value* is_last = builder.compare(Compare::Kind::equal, start, builder.list({-1}));
      cuts.add(axis, start, builder.where(is_last, builder.list({kFar}), after(builder.list({1}))));
      dropped.push_back(axis);
    } else if (!has(options.end_mask(), entry)) {
      Value* end = entry_of(op, 2, entry, count);
      cuts.add(axis, start, unless_past_front(options.offset() ? after(end) : end), step);
    } else if (known_integers(*start) != Shape{0} || step != 1) {
      cuts.add(axis, start, unless_past_front(builder.list({step > 0 ? kFar : -kFar})), step);
    }
    ++axis;
  }
  Value* y = cuts.apply(op.stored(0));
  if (!dropped.empty()) y = op.add(Reshape(Reshape::Rule::squeeze, dropped), {y});
  if (!inserted.empty()) y = op.add(Reshape(Reshape::Rule::unsqueeze, inserted), {y});
  op.set_stored(y);
}

void gather(Operation& op) {
  const auto& options = op.options<schema::GatherOptions>();
  op.set_stored(
      add_gather(op.builder(), op.stored(0), op.stored(1), options.axis(), options.batch_dims()));
}

void gather_nd(Operation& op) { op.set_stored(op.add(GatherND(), {op.stored(0), op.stored(1)})); }

// A Gather has a kernel, and a Slice that steps backwards has none.
void reverse(Operation& op) {
  const Builder builder = op.builder();
  Value* x = op.stored(0);
  for (const int64_t axis : op.integers(1)) {
    const Integers size = Integers::size_of(builder, x, axis);
    x = builder.move(Gather(axis), {x, size - 1 - size.indices()});
  }
  op.set_stored(x);
}

void space_to_batch(Operation& op) {
  Value* x = op.add(zero_padding(op), {op.stored(0), block_margins(op, 1)});
  op.set_stored(add_space_to_batch(op.builder(), x, op.integers(1)));
}

void batch_to_space(Operation& op) {
  Value* crops = block_margins(op, -1);
  if (Value* result = as_dilated_conv(op)) return op.set_stored(result);
  op.set_stored(
      op.add(Pad(), {add_batch_to_space(op.builder(), op.stored(0), op.integers(1)), crops}));
}

void pad(Operation& op) {
  if (!op.has_input(2)) return op.set_stored(padded(op, zero_padding(op), op.stored(1)));
  op.set_stored(
      add_constant_pad(op.builder(), op.stored(0), pads_of(op, op.stored(1)), op.stored(2)));
}

void mirror_pad(Operation& op) {
  const schema::MirrorPadMode mode = op.options<schema::MirrorPadOptions>().mode();
  Pad padding;
  padding.mode = mode == schema::MirrorPadMode::REFLECT ? Pad::Mode::reflect : Pad::Mode::symmetric;
  op.set_stored(padded(op, padding, op.stored(1)));
}

}  // namespace dwell::tflite
