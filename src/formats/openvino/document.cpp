#include "formats/openvino/document.h"

#include <algorithm>
#include <iterator>
#include <new>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "base/limits.h"
#include "formats/control_flow.h"

namespace dwell::openvino {
namespace {

constexpr int64_t kOldestVersion = 5;

int64_t integer_of(pugi::xml_node element, const char* name) {
  return to_integer(element.attribute(name).value(), text("in <", element.name(), ">, the ", name));
}

Blob read_blob(pugi::xml_node element, const std::string& precision) {
  return {integer_of(element, "offset"), integer_of(element, "size"),
          element.attribute("precision").as_string(precision.c_str())};
}

std::vector<Port> read_ports(pugi::xml_node list) {
  std::vector<Port> ports;
  for (const pugi::xml_node element : list.children("port")) {
    Port port{.id = integer_of(element, "id"),
              .precision = element.attribute("precision").value(),
              .names = split_list(element.attribute("names").value())};
    for (const pugi::xml_node size : element.children("dim")) {
      port.shape.push_back(to_size(size.child_value()));
    }
    ports.push_back(std::move(port));
  }
  std::ranges::sort(ports, {}, &Port::id);
  return ports;
}

Layer read_layer(pugi::xml_node element, const char* net_precision) {
  Layer layer{.name = element.attribute("name").value(),
              .type = element.attribute("type").value(),
              .version = element.attribute("version").value(),
              .precision = element.attribute("precision").as_string(net_precision),
              .output_names = split_list(element.attribute("output_names").value())};
  if (layer.name.empty()) layer.name = text(layer.type, "_", element.attribute("id").value());
  try {
    const pugi::xml_node data = element.child("data");
    for (const pugi::xml_attribute attribute : data.attributes()) {
      layer.attributes.add(attribute.name(), attribute.value());
    }
    layer.inputs = read_ports(element.child("input"));
    layer.outputs = read_ports(element.child("output"));
    for (const pugi::xml_node parent : {element, element.child("blobs")}) {
      for (const pugi::xml_node child : parent.children()) {
        if (child.attribute("size").empty() || child == data) continue;
        layer.blobs[child.name()] = read_blob(child, layer.precision);
      }
    }
  } catch (const Error&) {
    rethrow_in(layer.label());
  }
  return layer;
}

void connect(pugi::xml_node edge, const std::map<int64_t, size_t>& positions,
             std::vector<Layer>& layers) {
  const auto find_end = [&](const char* layer_key, const char* port_key, auto side) {
    const int64_t id = integer_of(edge, layer_key);
    const auto position = positions.find(id);
    require(position != positions.end(), "a dangling edge has ", layer_key, " ", id,
            ", and no layer has that id");
    const Layer& layer = layers[position->second];
    const std::vector<Port>& ports = layer.*side;
    const auto port = std::ranges::find(ports, integer_of(edge, port_key), &Port::id);
    require(port != ports.end(), "a dangling edge has ", port_key, " ", integer_of(edge, port_key),
            ", which ", layer.label(), " lacks");
    return std::pair<size_t, size_t>(position->second, port - ports.begin());
  };
  const auto [producer, output] = find_end("from-layer", "from-port", &Layer::outputs);
  const auto [reader, input] = find_end("to-layer", "to-port", &Layer::inputs);
  Port& port = layers[reader].inputs[input];
  require(!port.source, layers[reader].label(), ": two edges lead to port ", port.id);
  port.source = {producer, output};
}

/// Every layer that still waits reads another one that does, so going back must come round.
[[noreturn]] void refuse_cycle(const std::vector<Layer>& layers, const std::vector<size_t>& waits) {
  size_t position = std::ranges::max_element(waits) - waits.begin();
  for (std::set<size_t> seen; seen.insert(position).second;) {
    const auto is_late = [&](const Port& port) { return waits[port.source.value().layer] > 0; };
    position = std::ranges::find_if(layers[position].inputs, is_late)->source.value().layer;
  }
  fail(layers[position].label(), " is part of a cycle");
}

/// Keeps the file's order wherever the edges allow it.
std::vector<size_t> sort_layers(const std::vector<Layer>& layers) {
  std::vector<std::vector<size_t>> readers(layers.size());
  std::vector<size_t> waits;
  std::set<size_t> ready;
  for (size_t position = 0; position < layers.size(); ++position) {
    const Layer& layer = layers[position];
    for (const Port& port : layer.inputs) {
      if (!port.source) fail(layer.label(), ": no edge leads to port ", port.id);
      readers[port.source->layer].push_back(position);
    }
    waits.push_back(layer.inputs.size());
    if (layer.inputs.empty()) ready.insert(position);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const size_t reader : readers[order.back()]) {
      if (--waits[reader] == 0) ready.insert(reader);
    }
  }
  if (order.size() < layers.size()) refuse_cycle(layers, waits);
  return order;
}

using Positions = std::map<int64_t, size_t>;

Positions read_layers(pugi::xml_node net, Document& document, int depth);

/// `prefix` is "then_" or "else_" for an If.
Body read_body(pugi::xml_node layer, const std::string& prefix, int64_t version, int depth) {
  require(depth <= kDeepestNesting, "its bodies nest too deep");
  Body body{.document = {.version = version}};
  const Positions positions =
      read_layers(layer.child((prefix + "body").c_str()), body.document, depth);
  const auto position_of = [&](pugi::xml_node element, const char* key) {
    const auto found = positions.find(integer_of(element, key));
    require(found != positions.end(), "its body has no layer ", integer_of(element, key));
    return found->second;
  };
  for (const pugi::xml_node element : layer.child((prefix + "port_map").c_str()).children()) {
    const auto number = [&](const char* name) -> std::optional<int64_t> {
      return element.attribute(name).empty() ? std::nullopt
                                             : std::optional(integer_of(element, name));
    };
    (std::string_view(element.name()) == "input" ? body.inputs : body.outputs)
        .push_back({.port = integer_of(element, "external_port_id"),
                    .layer = position_of(element, "internal_layer_id"),
                    .purpose = element.attribute("purpose").value(),
                    .axis = number("axis"),
                    .start = number("start").value_or(0),
                    .end = number("end").value_or(-1),
                    .stride = number("stride").value_or(1),
                    .part_size = number("part_size").value_or(1)});
  }
  std::ranges::stable_sort(body.outputs, {}, &PortMapping::port);
  for (const pugi::xml_node edge : layer.child("back_edges").children("edge")) {
    body.back_edges[position_of(edge, "to-layer")] = position_of(edge, "from-layer");
  }
  return body;
}

Positions read_layers(pugi::xml_node net, Document& document, int depth) {
  Positions positions;
  for (const pugi::xml_node element : net.child("layers").children("layer")) {
    const int64_t id = integer_of(element, "id");
    require(positions.emplace(id, positions.size()).second, "two layers have the id ", id);
    Layer& layer = document.layers.emplace_back(
        read_layer(element, net.attribute("precision").as_string("FP32")));
    for (const std::string prefix : {"", "else_", "then_"}) {
      if (document.is_legacy() || element.child((prefix + "body").c_str()).empty()) continue;
      try {
        layer.bodies.push_back(read_body(element, prefix, document.version, depth + 1));
      } catch (const Error&) {
        rethrow_in(layer.label());
      }
    }
  }
  for (const pugi::xml_node edge : net.child("edges").children("edge")) {
    connect(edge, positions, document.layers);
  }
  document.order = sort_layers(document.layers);
  return positions;
}

bool is_input(const Layer& layer) {
  return equal_ignoring_case(layer.type, "Input") || equal_ignoring_case(layer.type, "Parameter");
}

void read_preprocessing(pugi::xml_node element, std::vector<Layer>& layers) {
  const std::string_view name = element.attribute("reference-layer-name").value();
  const auto input = std::ranges::find_if(layers, [&](const Layer& layer) {
    return is_input(layer) && (name.empty() || layer.name == name);
  });
  require(input != layers.end(), "pre-process refers to '", name, "', which is no input");
  const auto channels = element.children("channel");
  input->preprocessing.resize(std::distance(channels.begin(), channels.end()));
  for (size_t position = 0; const pugi::xml_node channel : channels) {
    const size_t index = channel.attribute("id").as_ullong(position++);
    require(index < input->preprocessing.size(), "pre-process cannot have a channel ", index);
    Preprocessing& step = input->preprocessing[index];
    const pugi::xml_node mean = channel.child("mean");
    step.mean = to_real(mean.attribute("value").as_string("0"), "the mean");
    step.scale = to_real(channel.child("scale").attribute("value").as_string("1"), "the scale");
    if (!mean.attribute("size").empty()) {
      step.mean_image = read_blob(mean, element.attribute("mean-precision").as_string("FP32"));
    }
  }
}

template <class Item>
std::vector<Item> items_of(pugi::xml_node element) {
  std::istringstream words(element.attribute("value").value());
  words.exceptions(std::ios::badbit);
  words.imbue(std::locale::classic());
  return {std::istream_iterator<Item>(words), std::istream_iterator<Item>()};
}

/// Whether a converter's parameter, such as "data[58.4,57.1,57.4]" or "255", has a value that suits
/// only pixels of 0 to 255.
bool has_pixel_scale(pugi::xml_node parameter) {
  std::string value = parameter.attribute("value").value();
  // The name of an input may be a number.
  if (const size_t list = value.find_first_of("[("); list != value.npos) value.erase(0, list + 1);
  std::istringstream numbers(value);
  numbers.imbue(std::locale::classic());
  double first = 0;
  return numbers >> first && first > 2;
}

/// Whether the file says that its graph normalizes the pixels of its first input.
bool normalizes_pixels(pugi::xml_node net, const std::vector<Layer>& layers) {
  const auto input = std::ranges::find_if(layers, is_input);
  if (input != layers.end() && !input->preprocessing.empty()) return true;
  for (const char* path : {"meta_data/cli_parameters", "rt_info/conversion_parameters"}) {
    for (const char* name : {"mean_values", "scale_values", "scale"}) {
      if (has_pixel_scale(net.first_element_by_path(path).child(name))) return true;
    }
  }
  return false;
}

/// `model_info` tells the application what to do. The converter's parameters have the same names,
/// but are already in the graph.
Metadata read_metadata(pugi::xml_node info) {
  Metadata metadata{.labels = items_of<std::string>(info.child("labels")),
                    .mean = items_of<float>(info.child("mean_values")),
                    .std = items_of<float>(info.child("scale_values"))};
  for (const pugi::xml_node element : info.children()) {
    metadata.properties.emplace(element.name(), element.attribute("value").value());
  }
  return metadata;
}

}  // namespace

std::string Layer::label() const { return text("node '", name, "' (", type, ")"); }

Document parse_document(std::string_view xml) {
  // The tree and the layers made of it are many times as large as the text.
  constexpr int64_t kGrowth = 32;
  MemoryLimit::check(kGrowth * std::ssize(xml));
  pugi::xml_document tree;
  const pugi::xml_parse_result result = tree.load_buffer(xml.data(), xml.size());
  if (result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  require(result.status == pugi::status_ok, "the XML is damaged at byte ", result.offset, ": ",
          result.description());
  const pugi::xml_node net = tree.child("net");
  require(!net.empty(), "the XML's root is not <net>");
  Document document{.version = integer_of(net, "version")};
  require<UnsupportedError>(document.version >= kOldestVersion, "IR version ", document.version,
                            " is not supported: the oldest is ", kOldestVersion);

  read_layers(net, document, 0);
  for (const pugi::xml_node element : net.children("pre-process")) {
    read_preprocessing(element, document.layers);
  }
  document.metadata = read_metadata(net.child("rt_info").child("model_info"));
  if (Metadata& metadata = document.metadata;
      metadata.mean.empty() && metadata.std.empty() && normalizes_pixels(net, document.layers)) {
    metadata.mean = {0};
    metadata.std = {1};
  }
  return document;
}

}  // namespace dwell::openvino
