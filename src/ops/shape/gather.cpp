#include "ops/shape/gather.h"

#include "graph/tensors.h"
#include "ops/copy.h"
#include "ops/rules.h"
#include "ops/shape/addressing.h"

namespace dwell {
namespace {

Tensor gather(const Tensor& x, const AddressedRows& rows, const Shape& shape) {
  if (element_count(shape) == 0) return {x.dtype(), shape};
  const int64_t count = element_count(x.shape()) / rows.length;
  return take(x.reshaped({count, rows.length}), 0, rows.indices).reshaped(shape);
}

}  // namespace

std::string Gather::describe() const { return text("axis=", axis); }

void Gather::infer(const Node& node) const {
  check_inputs(node, 2);
  const Value& x = *node.input(0);
  const Value& indices = *node.input(1);
  require(!is_float(indices.dtype), "the indices must be integers, not ", name_of(indices.dtype));
  if (!x.has_shape || !indices.has_shape) {
    set_output(node, x.dtype, std::nullopt);
    return;
  }
  Shape shape = x.shape;
  const auto place = shape.erase(shape.begin() + normalize_axis(axis, shape.size()));
  shape.insert(place, indices.shape.begin(), indices.shape.end());
  set_output(node, x.dtype, std::move(shape));

  const auto elements = followed_elements(x);
  const auto picks = followed_elements(indices);
  if (elements && picks && is_static(picks->elements<int64_t>()) && is_followed(*node.output())) {
    node.output()->elements = to_vector<int64_t>(evaluate(node, std::vector{*elements, *picks})[0]);
  }
}

std::vector<Tensor> Gather::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const int along = normalize_axis(axis, inputs[0].shape().size());
  const int64_t size = inputs[0].shape()[along];
  Shape indices = to_vector<int64_t>(inputs[1]);
  for (int64_t& index : indices) index = normalize_index(index, size);
  return {take(inputs[0], along, indices).reshaped(node.output()->shape)};
}

std::string GatherElements::describe() const { return text("axis=", axis); }

void GatherElements::infer(const Node& node) const {
  check_inputs(node, 2);
  set_output(node, node.input(0)->dtype, addressed_shape(node, axis));
}

std::vector<Tensor> GatherElements::evaluate(const Node& node,
                                             std::span<const Tensor> inputs) const {
  const AddressedRows rows = rows_of_elements(inputs[0].shape(), inputs[1], axis);
  return {gather(inputs[0], rows, node.output()->shape)};
}

std::string GatherND::describe() const { return text("batch_axes=", batch_axes); }

void GatherND::infer(const Node& node) const {
  check_inputs(node, 2);
  set_output(node, node.input(0)->dtype, addressed_shape(node, std::nullopt, batch_axes));
}

std::vector<Tensor> GatherND::evaluate(const Node& node, std::span<const Tensor> inputs) const {
  const AddressedRows rows = rows_of_tuples(inputs[0].shape(), inputs[1], batch_axes);
  return {gather(inputs[0], rows, node.output()->shape)};
}

}  // namespace dwell
