#include <string>
#include <string_view>

#include "inspect/files.h"
#include "stand_ins.h"
#include "text.h"

namespace dwell::python {
namespace {

using protobuf::Message;
using Field = uint32_t;

// The numbers of onnx.proto's fields.
constexpr Field kGraph = 7;
constexpr Field kInput = 11;
constexpr Field kOutput = 12;
constexpr Field kValueInfo = 13;
constexpr Field kName = 1;
constexpr Field kType = 2;
constexpr Field kTensorType = 1;
constexpr Field kShape = 2;
constexpr Field kDimension = 1;
constexpr Field kSize = 1;
constexpr Field kSizeName = 2;
constexpr Field kDenotation = 3;

Message shape_message(nb::handle sizes) {
  Message shape;
  for (const nb::handle size : sizes) {
    Message dimension;
    if (nb::isinstance<nb::str>(size)) {
      dimension.add(kSizeName, from_str(size));
    } else if (const auto number = nb::cast<int64_t>(size); number >= 0) {
      dimension.add(kSize, number);
    }
    shape.add(kDimension, dimension);
  }
  return shape;
}

/// With None for `sizes`, the value declares no shape.
void set_shape(Message& value, nb::handle sizes) {
  Message type = value.last(kType);
  Message tensor = type.last(kTensorType).remove(kShape);
  if (!sizes.is_none()) tensor.add(kShape, shape_message(sizes));
  value.set(kType, type.set(kTensorType, tensor));
}

/// What the file declares of other shapes followed from the old ones, and goes.
nb::bytes with_onnx_input_shapes(const nb::bytes& file, const nb::dict& shapes) {
  Message model(std::string_view(file.c_str(), file.size()));
  Message graph = model.last(kGraph).remove(kValueInfo);
  for (Message& input : graph.take(kInput)) {
    const nb::object name = to_str(input.text(kName));
    if (shapes.contains(name)) set_shape(input, shapes[name]);
    graph.add(kInput, input);
  }
  for (Message& output : graph.take(kOutput)) {
    set_shape(output, nb::none());
    graph.add(kOutput, output);
  }
  const std::string result = model.set(kGraph, graph).encode();
  return nb::bytes(result.data(), result.size());
}

nb::dict onnx_denotations(const nb::bytes& file) {
  nb::dict result;
  for (const Message& input :
       Message(std::string_view(file.c_str(), file.size())).last(kGraph).all(kInput)) {
    nb::list denotations;
    for (const Message& dimension :
         input.last(kType).last(kTensorType).last(kShape).all(kDimension)) {
      denotations.append(to_str(dimension.text(kDenotation)));
    }
    result[to_str(input.text(kName))] = denotations;
  }
  return result;
}

}  // namespace

void bind_onnx_sizes(nb::module_& module) {
  module.def("with_onnx_input_shapes", &with_onnx_input_shapes);
  module.def("onnx_denotations", &onnx_denotations);
}

}  // namespace dwell::python
