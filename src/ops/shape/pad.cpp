#include "ops/shape/pad.h"

#include <array>

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/math/cast.h"
#include "ops/rules.h"

namespace dwell {
namespace {

/// What negative pads leave of an axis. Only that part is repeated or mirrored.
int64_t cropped_size(int64_t size, int64_t begin, int64_t end) {
  return size + std::min<int64_t>(begin, 0) + std::min<int64_t>(end, 0);
}

int64_t padded_size(Pad::Mode mode, int64_t size, int64_t begin, int64_t end) {
  if (is_free(begin) || is_free(end)) return new_free_size();
  for (const int64_t pad : {begin, end}) {
    require(pad >= -kLargestSize && pad <= kLargestSize, "a pad cannot be ", pad);
  }
  if (is_free(size)) return begin + end == 0 ? size : new_free_size();
  const int64_t padded = size + begin + end;
  require(padded >= 0, "pads of ", begin, " and ", end, " crop more than the size ", size);
  require(mode == Pad::Mode::constant || padded == 0 || cropped_size(size, begin, end) > 0,
          "an empty axis can only be padded with a constant");
  return padded;
}

int64_t modulo(int64_t a, int64_t period) { return (a % period + period) % period; }

/// Where an index outside 0 to `size` - 1 reads, or -1 for the fill.
int64_t fold_inside(Pad::Mode mode, int64_t index, int64_t size) {
  switch (mode) {
    case Pad::Mode::edge: return std::clamp<int64_t>(index, 0, size - 1);
    case Pad::Mode::wrap: return modulo(index, size);
    case Pad::Mode::reflect: {
      const int64_t period = std::max<int64_t>(1, 2 * size - 2);
      return std::min(modulo(index, period), modulo(-index, period));
    }
    case Pad::Mode::symmetric:
      return std::min(modulo(index, 2 * size), modulo(-1 - index, 2 * size));
    case Pad::Mode::constant: break;
  }
  return -1;
}

Shape sources(Pad::Mode mode, int64_t size, int64_t begin, int64_t end) {
  const int64_t first = std::max<int64_t>(-begin, 0);
  const int64_t kept = cropped_size(size, begin, end);
  Shape indices(size + begin + end);
  int64_t index = -std::max<int64_t>(begin, 0);
  for (int64_t& source : indices) {
    source = Pad::source(mode, index, kept);
    if (source >= 0) source += first;
    ++index;
  }
  return indices;
}

}  // namespace

int64_t Pad::source(Mode mode, int64_t index, int64_t size) {
  return index >= 0 && index < size ? index : fold_inside(mode, index, size);
}

std::string Pad::describe() const {
  constexpr std::array kNames = {"constant", "edge", "reflect", "symmetric", "wrap"};
  return text(kNames.at(static_cast<size_t>(mode)),
              mode == Mode::constant ? text(" fill=", fill) : "");
}

void Pad::infer(const Node& node) const {
  check_inputs(node, 2);
  const Value& x = *node.input(0);
  const auto pads = integer_list(*node.input(1), "the pads");
  if (!pads) {
    set_output(node, x.dtype,
               x.has_shape ? std::optional(free_shape(x.shape.size())) : std::nullopt);
    return;
  }
  Shape shape = x.has_shape ? x.shape : free_shape(pads->size() / 2);
  const size_t rank = shape.size();
  require(pads->size() == 2 * rank, "there are ", pads->size(), " pads for ", rank, " axes");
  for (size_t axis = 0; axis < rank; ++axis) {
    shape[axis] = padded_size(mode, shape[axis], (*pads)[axis], (*pads)[rank + axis]);
  }
  set_output(node, x.dtype, std::move(shape));
}

std::vector<Tensor> Pad::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  Tensor y = inputs[0];
  if (element_count(node.output()->shape) == 0) return {Tensor(y.dtype(), node.output()->shape)};
  const Shape pads = to_vector<int64_t>(inputs[1]);
  const Tensor filler = cast(make_scalar(fill), y.dtype());
  const int rank = node.output()->rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (pads[axis] == 0 && pads[rank + axis] == 0) continue;
    y = take(y, axis, sources(mode, y.shape()[axis], pads[axis], pads[rank + axis]), filler);
  }
  return {y};
}

}  // namespace dwell
