#include "formats/openvino/reader.h"

#include <algorithm>
#include <set>

#include "formats/control_flow.h"
#include "formats/openvino/operators.h"
#include "formats/unsupported.h"
#include "formats/weight_file.h"
#include "graph/tensors.h"
#include "ops/rules.h"

namespace dwell {
namespace openvino {
namespace {

constexpr std::string_view kOpset = "opset";

/// Legacy layers take sizes from their ports. Since version 10 those are hints.
void check_shape(const Port& port, const Value& value) {
  if (port.shape.empty() || !value.has_shape) return;
  require(std::ranges::equal(port.shape, value.shape, may_equal), "port ", port.id, " declares ",
          to_string(port.shape), ", but its tensor is ", to_string(value.shape));
}

bool is_fake_quantize(const Layer& layer) {
  return equal_ignoring_case(layer.type, "FakeQuantize");
}

/// Adds the layers of a model, or of a body in it, to a graph.
class Reader {
 public:
  /// What a body shares with the document around it.
  struct Outer {
    Weights& weights;
    NestingBudget& budget;
    int depth = 0;
    /// Tells the names of a body from those around it.
    std::string prefix;
    bool is_quantized = false;
  };

  Reader(Document& document, Graph& graph, Outer outer)
      : document_(document), graph_(graph), outer_(std::move(outer)) {
    outer_.is_quantized |= std::ranges::any_of(document_.layers, is_fake_quantize);
  }

  void read_model() && {
    add_layers();
    document_.is_legacy() ? add_unread_outputs() : add_results();
    require(!outputs_.empty(), "the model has no output");
    graph_.set_outputs(std::move(outputs_));
  }

  LayerValues read_body(const LayerValues& parameters) && {
    parameters_ = parameters;
    add_layers();
    LayerValues results;
    for (size_t position = 0; const Layer& layer : document_.layers) {
      if (is_result(layer)) results[position] = tensors_.at(layer.inputs[0].source.value()).working;
      ++position;
    }
    return results;
  }

 private:
  /// A float16 tensor is two values: one in the file's type, and the float32 one that layers read.
  struct Entry {
    Value* named = nullptr;
    Value* working = nullptr;
  };

  bool is_input(const Layer& layer) const {
    return equal_ignoring_case(layer.type, document_.is_legacy() ? "Input" : "Parameter");
  }
  bool is_result(const Layer& layer) const {
    return !document_.is_legacy() && equal_ignoring_case(layer.type, "Result");
  }

  /// OpenVINO presents the float16 inputs and outputs of earlier versions as float32.
  bool shows_halves() const { return document_.version > kFirstModernVersion; }

  void check_support() const {
    UnsupportedOperators unsupported;
    for (const Layer& layer : document_.layers) {
      if (is_input(layer) || is_result(layer)) continue;
      if (!document_.is_legacy() && !layer.version.starts_with(kOpset)) {
        unsupported.add(text(layer.type, " of version '", layer.version, "'"), layer.name);
      } else if (find_operator(layer.type, document_.is_legacy()) == nullptr) {
        unsupported.add(layer.type, layer.name);
      }
    }
    unsupported.throw_if_any();
  }

  void add_layers() {
    outer_.budget.count(outer_.depth, document_.layers.size());
    check_support();
    for (const Layer& layer : document_.layers) {
      for (size_t index = 0; const Port& port : layer.inputs) {
        if (index++ != 1 || layer.type != "Gather") data_layers_.insert(port.source.value().layer);
      }
    }
    for (const size_t position : document_.order) add_layer(position);
  }

  void add_layer(size_t position) {
    const Layer& layer = document_.layers[position];
    try {
      translate(position);
    } catch (const Error& error) {
      // The graph names the node in its own errors.
      const std::string own = printable_message(text("node '", layer.name, "'"));
      if (std::string_view(error.what()).starts_with(own)) throw;
      rethrow_in(layer.label());
    }
  }

  void translate(size_t position) {
    Layer& layer = document_.layers[position];
    std::vector<Value*> inputs;
    for (const Port& port : layer.inputs) {
      const auto entry = tensors_.find(port.source.value());
      require<UnsupportedError>(entry != tensors_.end(), "port ", port.id,
                                " reads an optional output that is not supported");
      if (document_.is_legacy()) check_shape(port, *entry->second.working);
      inputs.push_back(entry->second.working);
    }
    if (is_result(layer)) {
      require(inputs.size() == 1, "it must have one input");
      return;
    }
    require(!layer.outputs.empty(), "it has no output");
    const bool has_opset = !document_.is_legacy() && !is_input(layer);
    const int64_t opset = has_opset ? to_integer(layer.version.substr(kOpset.size()), kOpset) : 0;
    Translation node(Builder(graph_, layer.name), layer, opset, std::move(inputs), outer_.weights);
    node.is_in_quantized_model = outer_.is_quantized;
    node.gives_only_indices = !data_layers_.contains(position);
    node.add_body = [&](size_t body, Graph& graph, const LayerValues& parameters) {
      Outer inner = outer_;
      inner.prefix += layer.name + "/";
      ++inner.depth;
      return Reader(layer.bodies[body].document, graph, std::move(inner)).read_body(parameters);
    };
    if (is_input(layer) && outer_.depth > 0) {
      require(parameters_.contains(position), "no port is tied to it");
      // The tensor that is passed has a shape and a type of its own.
      layer.attributes.ignore({"shape", "element_type"});
      define({position, 0}, node.alias(parameters_.at(position)), node);
    } else if (is_input(layer)) {
      Entry& entry = define({position, 0}, add_input(node), node);
      entry.working = preprocess(node, entry.working);
    } else {
      define({position, 0}, find_operator(layer.type, document_.is_legacy())->translate(node),
             node);
    }
    // Hints for Caffe, and for a plugin that quantized a float model by its statistics.
    if (document_.is_legacy()) layer.attributes.ignore({"engine", "quantization_level"});
    layer.attributes.refuse_unread();
    require(node.further_outputs.size() < layer.outputs.size(), "it has too few outputs");
    for (size_t index = 1; Value * output : node.further_outputs) {
      define({position, index++}, output, node);
    }
  }

  Value* add_input(Translation& node) {
    const bool is_legacy = document_.is_legacy();
    const bool has_rank = is_legacy || node.attributes.find("shape") != "...";
    Shape shape;
    if (has_rank) shape = is_legacy ? node.declared_shape() : node.attributes.sizes("shape");
    DType dtype =
        to_dtype(is_legacy ? node.layer.precision : node.attributes.string("element_type"));
    if (dtype == DType::f16 && !shows_halves()) dtype = DType::f32;
    Value* input = graph_.add_input("", dtype, std::move(shape));
    input->has_shape = has_rank;
    return input;
  }

  static Value* preprocess(const Translation& node, Value* x) {
    const std::vector<Preprocessing>& channels = node.layer.preprocessing;
    if (channels.empty()) return x;
    require(x->rank() == 4 && x->shape[1] == std::ssize(channels), "pre-process has ",
            channels.size(), " channels for an input of ", to_string(x->shape));
    const bool has_images = channels[0].mean_image.has_value();
    std::vector<float> means;
    std::vector<float> scales;
    for (const Preprocessing& channel : channels) {
      require(channel.mean_image.has_value() == has_images, "only some channels have a mean image");
      const Value* mean = channel.mean_image
                              ? node.read(*channel.mean_image, Shape{x->shape[2], x->shape[3]})
                              : node.scalar(channel.mean);
      for (const float each : to_vector<float>(mean->constant.value())) means.push_back(each);
      scales.push_back(channel.scale);
    }
    const Shape list = {x->shape[1], 1, 1};
    const Shape image(x->shape.begin() + 1, x->shape.end());
    x = node.cast(x, DType::f32);
    x = node.combine(Function::sub, x,
                     node.constant(make_tensor(has_images ? image : list, means)));
    return node.combine(Function::div, x, node.constant(make_tensor(list, scales)));
  }

  /// Gives `value` each of the port's names. The least stands for all, as it does in OpenVINO.
  Entry& define(Source source, Value* value, const Builder& builder) {
    const Layer& layer = document_.layers[source.layer];
    const Port& port = layer.outputs[source.output];
    if (document_.is_legacy()) check_shape(port, *value);
    std::set<std::string> names(port.names.begin(), port.names.end());
    names.erase("");
    if (names.empty()) {
      names = {layer.outputs.size() > 1 ? text(layer.name, ".", source.output) : layer.name};
    }

    if (!value->name.empty()) value = builder.alias(value);
    Entry entry = {.named = value, .working = value};
    if (value->dtype == DType::f16) {
      entry.working = builder.cast(value, DType::f32);
    } else if (shows_halves() && !is_input(layer) && port.precision == "FP16") {
      entry.named = builder.cast(value, DType::f16);
    }
    for (const std::string& name : names) {
      (name == *names.begin() ? entry.named : builder.alias(entry.named))->name =
          outer_.prefix + name;
    }
    return tensors_[source] = entry;
  }

  void add_results() {
    for (const Layer& layer : document_.layers) {
      if (!is_result(layer)) continue;
      Value* value = tensors_.at(layer.inputs[0].source.value()).named;
      std::string name =
          layer.output_names.empty() ? value->name : std::ranges::min(layer.output_names);
      if (std::ranges::count(outputs_, name, &Output::name) > 0) name = layer.name;
      outputs_.push_back({std::move(name), value});
    }
  }

  /// A legacy file has no Result layers: what nothing reads is an output.
  void add_unread_outputs() {
    for (const Layer& layer : document_.layers) {
      for (const Port& port : layer.inputs) tensors_.erase(port.source.value());
    }
    for (const auto& [source, entry] : tensors_) {
      if (!document_.layers[source.layer].inputs.empty()) {
        outputs_.push_back({entry.named->name, entry.named});
      }
    }
  }

  Document& document_;
  Graph& graph_;
  Outer outer_;
  LayerValues parameters_;
  /// The layers that are read as anything but the indices of a Gather.
  std::set<size_t> data_layers_;
  std::map<Source, Entry> tensors_;
  std::vector<Output> outputs_;
};

}  // namespace
}  // namespace openvino

bool is_openvino(const ModelFile& file) {
  // A declaration and a licence may come ahead of the root.
  constexpr size_t kLongestPreamble = 16384;
  constexpr std::string_view kSpacesAndByteOrderMark = " \t\r\n\xEF\xBB\xBF";
  const std::string_view start = raw_bytes(file.bytes).substr(0, kLongestPreamble);
  return start.find("<net") != std::string_view::npos &&
         start.find('<') == start.find_first_not_of(kSpacesAndByteOrderMark);
}

std::vector<std::string> openvino_operator_names(bool is_legacy) {
  std::vector<std::string> names = {is_legacy ? "Input" : "Parameter"};
  if (!is_legacy) names.emplace_back("Result");
  for (const openvino::Operator& row : openvino::operators_of(is_legacy))
    names.emplace_back(row.type);
  return names;
}

Graph read_openvino(const ModelFile& file, Metadata& metadata) {
  openvino::Document document = openvino::parse_document(raw_bytes(file.bytes));
  metadata = std::move(document.metadata);
  // Ultralytics describes an export there. It is kept like weights, so that pickles hold it.
  const std::string side_file = "metadata.yaml";
  if (has_side_file(file, side_file)) metadata.properties[side_file] = weight_file(file, side_file);
  openvino::Weights weights(file);
  NestingBudget budget;
  Graph graph;
  openvino::Reader(document, graph, {weights, budget}).read_model();
  return graph;
}

}  // namespace dwell
