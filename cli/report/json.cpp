#include <nlohmann/json.hpp>

#include "report/report.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

using Json = nlohmann::ordered_json;

/// One line of ASCII, whatever bytes a model's names hold.
std::string to_line(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void print(const Json& json) { print_line(to_line(json)); }

template <class Item>
Json describe(const std::vector<Item>& items);

Json describe(const ClassScore& entry) {
  return {{"index", entry.index},
          {"label", entry.label ? Json(*entry.label) : Json()},
          {"score", entry.score}};
}

Json describe(const Keypoint& point) { return {point.x, point.y, point.score}; }

/// Its pixels go row by row, as a value and then how many in a row have it.
template <class Pixel>
Json describe_map(int64_t left, int64_t top, const Tensor& map) {
  const std::span<const Pixel> pixels = map.elements<Pixel>();
  Json runs = Json::array();
  for (auto run = pixels.begin(); run != pixels.end();) {
    const auto end = std::find_if(run, pixels.end(), [&](Pixel each) { return each != *run; });
    runs.push_back(*run);
    runs.push_back(end - run);
    run = end;
  }
  return {{"left", left},
          {"top", top},
          {"width", map.shape()[1]},
          {"height", map.shape()[0]},
          {"runs", std::move(runs)}};
}

Json describe(const Detection& box) {
  Json json = describe(static_cast<const ClassScore&>(box));
  json["corners"] = box.corners;
  if (const auto& turned = box.rotated) {
    json["rotated"] = {turned->x, turned->y, turned->width, turned->height, turned->angle};
  }
  if (!box.keypoints.empty()) json["keypoints"] = describe(box.keypoints);
  if (box.mask)
    json["mask"] = describe_map<uint8_t>(box.mask->left, box.mask->top, box.mask->pixels);
  return json;
}

Json describe(const OutputSummary& output) {
  Json json = {{"name", output.name},   {"dtype", name_of(output.dtype)},
               {"shape", output.shape}, {"min", output.min},
               {"max", output.max},     {"mean", output.mean}};
  if (!output.file.empty()) json["file"] = output.file.string();
  return json;
}

Json describe(const StepInfo& step) {
  return {{"kernel", step.kernel},
          {"precision", step.precision},
          {"layout", step.layout},
          {"nodes", step.nodes},
          {"note", step.note},
          {"output_shape", step.output_shape},
          {"multiply_adds", step.multiply_adds},
          {"bytes", step.bytes}};
}

Json describe(const TensorInfo& tensor) {
  Json shape = Json::array();
  for (const Dimension& dimension : tensor.shape) {
    std::visit([&](const auto& size_or_name) { shape.emplace_back(size_or_name); }, dimension);
  }
  Json quantization;
  if (tensor.quantization) {
    quantization = {{"scales", tensor.quantization->scales},
                    {"zero_points", tensor.quantization->zero_points},
                    {"axis", tensor.quantization->axis}};
  }
  return {{"name", tensor.name},
          {"shape", shape},
          {"dtype", name_of(tensor.dtype)},
          {"quantization", quantization}};
}

Json describe(const Difference& tensor) {
  return {{"name", tensor.name},
          {"step", tensor.step ? Json(*tensor.step) : Json()},
          {"max_error", tensor.max_error},
          {"relative_error", tensor.relative_error},
          {"diverges", tensor.diverges}};
}

Json describe(const FileNode& node) {
  return {{"name", node.name},
          {"operation", node.operation},
          {"attributes", node.attributes},
          {"result", node.result},
          {"inputs", node.inputs}};
}

Json describe(const Rejection& rejection) {
  return {{"reason", rejection.reason}, {"kernels", rejection.kernels}};
}

Json describe(const CallDetail& call) {
  return {{"kernel", call.kernel},       {"operation", call.operation},
          {"layout", call.layout},       {"output_shape", call.output_shape},
          {"is_hidden", call.is_hidden}, {"rejections", describe(call.rejections)}};
}

Json describe(const ArenaBlock& block) {
  return {{"first_step", block.first_step},
          {"last_step", block.last_step},
          {"offset", block.offset},
          {"bytes", block.bytes}};
}

Json describe(const OutputError& output) {
  return {{"name", output.name},
          {"error", output.error},
          {"agreement", output.agreement ? Json(*output.agreement) : Json()}};
}

Json describe(const FloatLayer& layer) { return {{"name", layer.name}, {"reason", layer.reason}}; }

Json describe(const SkippedInput& input) { return {{"input", input.path}, {"error", input.error}}; }

template <class Item>
Json describe(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(describe(item));
  return json;
}

Json totals(const Explanation& plan) {
  return {{"device", plan.device},         {"isa", plan.isa},
          {"threads", plan.threads},       {"arena_bytes", plan.arena_bytes},
          {"live_bytes", plan.live_bytes}, {"weight_bytes", plan.weight_bytes}};
}

Json describe(const Benchmark& benchmark) {
  Json json = {{"model", benchmark.model.string()},
               {"median_ms", benchmark.median_ms},
               {"min_ms", benchmark.min_ms},
               {"p90_ms", benchmark.p90_ms},
               {"runs", benchmark.runs},
               {"load_ms", benchmark.load_ms},
               {"first_run_ms", benchmark.first_run_ms}};
  json.update(totals(benchmark.plan));
  if (benchmark.profiled) {
    json["peak_multiply_adds_per_second"] = benchmark.peaks;
    json["steps"] = Json::array();
    for (const StepInfo& step : benchmark.plan.steps) {
      Json& entry = json["steps"].emplace_back(describe(step));
      entry["ms"] = step.milliseconds;
      entry["estimate_ms"] = step.estimate;
      entry["floor_ms"] = benchmark.floor_ms(step);
    }
  }
  return json;
}

}  // namespace

void print_json(const Result& result) {
  Json json = {{"input", result.input.string()}};
  if (result.frame) json["frame"] = *result.frame;
  if (result.seconds) json["seconds"] = *result.seconds;
  const Answer& answer = result.answer;
  if (!answer.top.empty()) json["top"] = describe(answer.top);
  if (answer.boxes) json["boxes"] = describe(*answer.boxes);
  if (const auto& map = answer.class_map) {
    json["class_map"] = describe_map<int32_t>(map->left, map->top, map->classes);
    json["class_map"]["shares"] = describe(map->shares);
  }
  if (answer.embedding) json["embedding"] = answer.embedding->elements<float>();
  if (!result.frame || !result.outputs.empty()) json["outputs"] = describe(result.outputs);
  if (!result.picture.empty()) json["picture"] = result.picture.string();
  print(json);
}

void print_json_error(const std::filesystem::path& input, const std::string& message) {
  print({{"input", input.string()}, {"error", message}});
}

void print_json(const Benchmark& benchmark) { print(describe(benchmark)); }

void print_json(const Quantized& quantized) {
  const QuantizeReport& report = quantized.report;
  print({{"file", quantized.file.string()},
         {"calibration_samples", report.calibration_samples},
         {"checking_samples", report.checking_samples},
         {"skipped", describe(quantized.skipped)},
         {"outputs", describe(report.outputs)},
         {"quantized_layers", report.quantized_layers},
         {"float_layers", describe(report.float_layers)},
         {"float_ms", report.float_milliseconds},
         {"quantized_ms", report.quantized_milliseconds},
         {"speedup", report.speedup()},
         {"float_bytes", report.float_bytes},
         {"quantized_bytes", report.quantized_bytes}});
}

void print_json(const Comparison& comparison) {
  const Difference* first = comparison.first_divergence();
  print({{"first_divergence", first != nullptr ? Json(first->name) : Json()},
         {"tolerance", comparison.tolerance},
         {"tensors", describe(comparison.tensors)},
         {"skipped", comparison.skipped}});
}

void print_json(const Model& model, const Explanation& plan) {
  Json json = totals(plan);
  json["inputs"] = describe(model.inputs());
  json["outputs"] = describe(model.outputs());
  json["steps"] = describe(plan.steps);
  print(json);
}

std::string make_page(const Benchmark& benchmark, const Inspection& inspection) {
  Json json = describe(benchmark);
  json["model"] = benchmark.model.filename().string();
  json["nodes"] = describe(inspection.nodes);
  json["arena"] = describe(inspection.arena);
  for (size_t index = 0; const StepDetail& step : inspection.steps) {
    json["steps"][index++].update({{"calls", describe(step.calls)}, {"why_apart", step.why_apart}});
  }
  // Without a "<", no name can end the script element that holds the data.
  std::string data;
  for (const char letter : to_line(json)) data += letter == '<' ? "\\u003c" : std::string{letter};

  constexpr std::string_view kSlot = "{{data}}";
  std::string page =
#include "page.inc"
      ;
  return page.replace(page.find(kSlot), kSlot.size(), data);
}

}  // namespace dwell::cli
