// Ultralytics writes the same description as YAML beside an IR, as JSON or a Python dict inside a
// TFLite file, and as a Python literal for each of ONNX's properties.
#include "vision/task/file_hints.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/errors.h"
#include "vision/decoders/outputs.h"
#include "vision/lower_case.h"
#include "vision/task/yaml_tree.h"

namespace dwell::vision {
namespace {

using Properties = std::map<std::string, std::string>;

constexpr const char* kSideFile = "metadata.yaml";

std::string property(const Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

void add_decoders(FileHints& hints, std::initializer_list<std::string> names) {
  for (const std::string& name : names) hints.decoders.push_back(&decoder_named(name));
}

/// Ultralytics writes such a type for any task, and for RT-DETR too.
bool has_yolo_type(const Properties& info) {
  const std::string type = lower_case(property(info, "model_type"));
  return type == "yolo" || type == "yolov5" || type == "yolov8" || type == "yolo11";
}

/// The keys of OpenVINO's Model API. `reverse_input_channels` is left alone: it speaks of an
/// application's frames, and does not say in which order those are.
void read_model_info(const Model& model, const Properties& info, FileHints& hints) {
  const std::string type = lower_case(property(info, "model_type"));
  const bool is_yolo_classifier = has_yolo_type(info) && is_shaped_like_classifier(model);
  if (has_yolo_type(info)) {
    add_decoders(hints, {"yolo-e2e", "yolov8", "yolo-e2e-seg", "yolov8-seg", "yolo-e2e-obb",
                         "yolov8-obb", "yolov8-pose", "yolo-e2e-pose"});
    hints.head = {
        .classes = std::ssize(hints.options.labels), .has_pixels = true, .ends_in_cells = true};
  }
  if (type == "yolox") add_decoders(hints, {"yolox"});
  if (type == "detr") add_decoders(hints, {"detr"});
  if (type == "classification") add_decoders(hints, {"classes"});
  if (type == "segmentation") add_decoders(hints, {"class-map"});

  TaskOptions& options = hints.options;
  options.fit = property({{"standard", "stretch"},
                          {"crop", "crop"},
                          {"fit_to_window", "corner"},
                          {"fit_to_window_letterbox", "letterbox"}},
                         property(info, "resize_type"));
  if (!options.fit.empty()) options.filter = "opencv";
  if (options.fit.empty() && is_yolo_classifier) options.fit = "crop";
  const auto number = [&](const std::string& key, double highest) -> std::optional<double> {
    if (property(info, key).empty()) return std::nullopt;
    const std::string& digits = info.at(key);
    double value = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    require(value >= 0 && value <= highest, "the model's ", key, " cannot be '", digits, "'");
    return value;
  };
  if (const auto pad = number("pad_value", 255)) options.pad = {static_cast<int>(*pad)};
  options.score = number("confidence_threshold", 1);
  options.overlap = number("iou_threshold", 1);
}

/// From a list, or from a map whose keys count from 0.
std::vector<std::string> class_names(const Yaml& names) {
  std::vector<std::string> list(names.items.size());
  for (size_t place = 0; place < list.size(); ++place) {
    const int64_t index =
        names.keys.empty() ? static_cast<int64_t>(place) : names.keys[place].integer();
    require(index >= 0 && index < std::ssize(list), "it names ", list.size(),
            " classes, and one has the number ", index);
    list[index] = names.items[place].scalar;
  }
  return list;
}

/// Empty, or two positive numbers. One stands for both.
std::vector<int64_t> pair_at(const Yaml& description, const char* key) {
  const Yaml& pair = description[key];
  if (pair.is_empty()) return {};
  const bool is_list = !pair.items.empty();
  const int64_t first = (is_list ? pair.items.front() : pair).integer();
  const int64_t second = (is_list ? pair.items.back() : pair).integer();
  require(pair.items.size() <= 2 && first > 0 && second > 0, key, " is not two positive numbers");
  return {first, second};
}

void add_box_decoders(const Yaml& description, const std::string& suffix, FileHints& hints) {
  const std::optional<bool> is_end_to_end = description["end2end"].boolean();
  const bool holds_suppression = description["args"]["nms"].boolean().value_or(false);
  // Older exports do not say, and then the shape does.
  if (holds_suppression || is_end_to_end != false) add_decoders(hints, {"yolo-e2e" + suffix});
  if (is_end_to_end != true) add_decoders(hints, {"yolov8" + suffix});
}

void read_task(const Yaml& description, FileHints& hints) {
  const std::string& task = description["task"].scalar;
  const std::string& head = description["head"].scalar;
  const std::string title = lower_case(description["description"].scalar);
  const bool is_rtdetr =
      head == "RTDETRDecoder" || (head.empty() && (title.starts_with("ultralytics rt-detr") ||
                                                   title.starts_with("ultralytics rtdetr")));
  TaskOptions& options = hints.options;
  hints.decoders.clear();
  hints.head.ends_in_cells = false;
  // YOLOv5's classifiers take other statistics than its detectors, so the decoder brings them.
  if (task.empty()) return add_decoders(hints, {"yolov5", "yolov5-seg"});

  options.std = {255};
  options.fit = task == "classify" ? "crop" : is_rtdetr ? "stretch" : "letterbox";
  options.filter = task == "classify" ? "pillow" : "opencv";
  options.pad = {114};
  if (options.fit == "letterbox" && !description["stride"].is_empty()) {
    hints.stride = description["stride"].integer();
  }
  if (is_rtdetr) return add_decoders(hints, {"rtdetr"});
  if (task == "detect") return add_box_decoders(description, "", hints);
  if (task == "segment") return add_box_decoders(description, "-seg", hints);
  if (task == "pose" || task == "obb") return add_box_decoders(description, "-" + task, hints);
  add_decoders(hints, {task == "classify" ? "classes" : task == "semantic" ? "class-map" : "raw"});
}

void read_description(const Yaml& description, const TensorInfo& input, FileHints& hints) {
  read_task(description, hints);
  hints.options.labels = class_names(description["names"]);
  hints.head.classes = std::ssize(hints.options.labels);
  if (has_free_sides(input)) hints.options.size = pair_at(description, "imgsz");
  if (const std::vector<int64_t> shape = pair_at(description, "kpt_shape"); !shape.empty()) {
    hints.head.keypoints = shape[0];
    hints.head.keypoint_values = shape[1];
  }
}

/// YOLOv5's own repository gives no task, but a stride.
bool is_ultralytics(const Yaml& description) {
  constexpr auto kTasks = std::to_array<std::string_view>(
      {"detect", "segment", "pose", "obb", "classify", "semantic", "depth"});
  const std::string& task = description["task"].scalar;
  return !description["names"].items.empty() &&
         (task.empty() ? !description["stride"].is_empty() : std::ranges::count(kTasks, task) > 0);
}

/// Nothing if the shapes are not known ahead.
std::optional<bool> fits_outputs(const FileHints& hints, const Model& model,
                                 const TensorInfo& input) {
  const auto outputs = declared_outputs(model);
  if (!outputs || !takes_image(input) || has_free_sides(input)) return std::nullopt;
  const Framing framing(input);
  DecodeRequest request{.outputs = *outputs,
                        .infos = model.outputs(),
                        .framing = &framing,
                        .head = hints.head,
                        .is_labelled = [&](int64_t count) { return count == hints.head.classes; }};
  return std::ranges::any_of(hints.decoders, [&](const Decoder* decoder) {
    // Any outputs fit "raw", which stands for a map of depths.
    if (decoder->name == "raw") return fits(decoder_named("class-map"), request);
    return fits(*decoder, request) && (decoder->layout != &kClasses ||
                                       std::cmp_equal(outputs->front().size(), hints.head.classes));
  });
}

bool has_size_of(const Yaml& description, const TensorInfo& input) {
  const std::vector<int64_t> size = pair_at(description, "imgsz");
  if (size.empty() || !takes_image(input) || has_free_sides(input)) return false;
  const Framing framing(input);
  return framing.down.size == size[0] && framing.across.size == size[1];
}

/// A folder may hold several models and only one such file, which may be about anything.
void read_side_file(const Model& model, const Metadata& metadata, const TensorInfo& input,
                    FileHints& hints) {
  const Properties& properties = metadata.properties;
  const bool is_yolo = has_yolo_type(properties);
  if (!properties.contains(kSideFile) || (!is_yolo && !property(properties, "model_type").empty()))
    return;
  try {
    const Yaml description = Yaml::parse(properties.at(kSideFile));
    if (!is_ultralytics(description)) return;
    const bool agrees = is_yolo ? metadata.labels.size() == description["names"].items.size()
                                : has_size_of(description, input);
    if (!agrees) return;
    FileHints described = hints;
    read_description(description, input, described);
    if (fits_outputs(described, model, input).value_or(is_yolo)) hints = std::move(described);
  } catch (const ModelError&) {
    if (is_yolo) rethrow_in(text(kSideFile, " is damaged"));
  }
}

Yaml from_properties(const Properties& properties) {
  Yaml description;
  const auto add = [&](const std::string& key, Yaml value) {
    description.keys.push_back({key});
    description.items.push_back(std::move(value));
  };
  for (const char* key : {"task", "head", "description"}) add(key, {property(properties, key)});
  for (const char* key : {"names", "stride", "imgsz", "args", "end2end", "kpt_shape"}) {
    add(key, Yaml::parse_literal(property(properties, key)));
  }
  return description;
}

void read_own_description(const Properties& properties, const TensorInfo& input, FileHints& hints) {
  const auto read = [&](const std::string& source, const auto& parse) {
    try {
      const Yaml description = parse();
      if (is_ultralytics(description)) read_description(description, input, hints);
    } catch (const ModelError&) {
      rethrow_in(source + " is damaged");
    }
  };
  if (properties.contains("names") &&
      (properties.contains("task") || properties.contains("stride"))) {
    read("the model's metadata", [&] { return from_properties(properties); });
  }
  for (const char* name : {"metadata.json", "temp_meta.txt"}) {
    if (properties.contains(name))
      read(name, [&] { return Yaml::parse_literal(properties.at(name)); });
  }
}

}  // namespace

bool is_shaped_like_classifier(const Model& model) {
  return model.outputs().size() == 1 && model.outputs()[0].shape.size() == 2;
}

FileHints read_hints(const Model& model, const Metadata& metadata, const TensorInfo& image_input) {
  FileHints hints{.options = {.labels = metadata.labels,
                              .mean = {metadata.mean.begin(), metadata.mean.end()},
                              .std = {metadata.std.begin(), metadata.std.end()}}};
  read_model_info(model, metadata.properties, hints);
  read_side_file(model, metadata, image_input, hints);
  read_own_description(metadata.properties, image_input, hints);
  return hints;
}

}  // namespace dwell::vision
