#include <numbers>

#include "report/report.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

std::string megabytes(int64_t bytes) { return fixed(static_cast<double>(bytes) / 1e6, 2) + " MB"; }

std::string where(const Explanation& plan) {
  return plan.device + " (" + plan.isa + "), " + counted(plan.threads, "thread");
}

/// The end of the first node's name, which tells nodes apart best, and how many follow.
std::string nodes_text(const std::vector<std::string>& nodes) {
  constexpr size_t kLongest = 24;
  if (nodes.empty()) return {};
  std::string text = nodes.front();
  if (text.size() > kLongest) {
    size_t start = text.size() - kLongest + 3;
    // Not within a character of UTF-8.
    while (start < text.size() && (text[start] & 0xc0) == 0x80) ++start;
    text.replace(0, start, "...");
  }
  return nodes.size() == 1 ? text : text + " +" + std::to_string(nodes.size() - 1);
}

std::string quantization_text(const std::optional<Quantization>& quantization) {
  if (!quantization) return {};
  if (quantization->scales.size() > 1) {
    return "quantized along axis " + std::to_string(quantization->axis);
  }
  return "scale " + brief(quantization->scales.front()) + ", zero point " +
         std::to_string(quantization->zero_points.front());
}

void add_tensors(Table& table, const std::string& role, const std::vector<TensorInfo>& tensors) {
  for (const TensorInfo& tensor : tensors) {
    table.add({role, tensor.name, std::string(name_of(tensor.dtype)), shape_text(tensor.shape),
               quantization_text(tensor.quantization)});
  }
}

std::string error_text(const Difference& tensor) {
  const std::string figures = "relative error " + brief(tensor.relative_error) +
                              ", largest error " + brief(tensor.max_error);
  return "'" + tensor.name + "', " + (tensor.note.empty() ? figures : tensor.note);
}

std::string point_text(double x, double y) { return "(" + fixed(x, 0) + ", " + fixed(y, 0) + ")"; }

std::string place_text(const Detection& box) {
  if (const auto& turned = box.rotated) {
    return fixed(turned->width, 0) + "x" + fixed(turned->height, 0) + " at " +
           point_text(turned->x, turned->y) + ", turned by " +
           fixed(turned->angle * 180 / std::numbers::pi, 0) + " degrees";
  }
  const Corners& at = box.corners;
  std::string place = point_text(at[0], at[1]) + " to " + point_text(at[2], at[3]);
  if (!box.keypoints.empty()) place += ", " + counted(box.keypoints.size(), "keypoint");
  if (!box.mask) return place;
  return place + ", a mask of " +
         counted(std::ranges::count(box.mask->pixels.elements<uint8_t>(), 1), "pixel");
}

void print_answer(const Answer& answer) {
  Table classes("lrrl");
  for (const ClassScore& entry : answer.top) {
    classes.add({"", fixed(entry.score, 4), std::to_string(entry.index), entry.label.value_or("")});
  }
  if (answer.class_map) {
    for (const ClassScore& entry : answer.class_map->shares) {
      classes.add({"", fixed(100 * entry.score, 1) + "% of pixels", std::to_string(entry.index),
                   entry.label.value_or("")});
    }
  }
  classes.print();
  if (answer.embedding)
    print_line("  an embedding of " + counted(answer.embedding->size(), "value"));
  if (!answer.boxes) return;
  if (answer.boxes->empty()) print_line("  no boxes");
  Table boxes("lrrll");
  for (const Detection& box : *answer.boxes) {
    boxes.add({"", fixed(box.score, 4), std::to_string(box.index), place_text(box),
               box.label.value_or("")});
  }
  boxes.print();
}

void print_profile(const Benchmark& benchmark) {
  StepInfo total;
  double total_floor = 0;
  for (const StepInfo& step : benchmark.plan.steps) {
    total.milliseconds += step.milliseconds;
    for (const auto& [term, milliseconds] : step.estimate) total.estimate[term] += milliseconds;
    total.multiply_adds += step.multiply_adds;
    total.bytes += step.bytes;
    total_floor += benchmark.floor_ms(step);
  }

  Table table("rrrrrrrrlll");
  table.add({"#", "us", "est.", "%", "floor", "GMA/s", "kB", "GB/s", "type", "output", "kernel"});
  const auto add = [&](const std::string& number, const StepInfo& step, double floor_ms) {
    const auto giga_per_second = [&](int64_t count) {
      return count > 0 ? fixed(static_cast<double>(count) / step.milliseconds / 1e6, 1) : "-";
    };
    double estimate_ms = 0;
    for (const auto& term : step.estimate) estimate_ms += term.second;
    table.add({number, fixed(1e3 * step.milliseconds, 1),
               estimate_ms > 0 ? fixed(1e3 * estimate_ms, 1) : "-",
               fixed(100 * step.milliseconds / total.milliseconds, 1),
               floor_ms > 0 ? fixed(1e3 * floor_ms, 1) : "-", giga_per_second(step.multiply_adds),
               fixed(static_cast<double>(step.bytes) / 1e3, 0), giga_per_second(step.bytes),
               step.precision, shape_text(step.output_shape), step.kernel});
  };
  for (int number = 0; const StepInfo& step : benchmark.plan.steps) {
    add(std::to_string(number++), step, benchmark.floor_ms(step));
  }
  if (!benchmark.plan.steps.empty()) add("all", total, total_floor);
  table.print_wrapped();
  print_line("");
  for (const auto& [precision, peak] : benchmark.peaks) {
    print_line("floor: " + precision + " multiply-adds at the peak of " + fixed(peak / 1e9, 1) +
               " GMA/s");
  }
}

}  // namespace

void print_text(const Comparison& comparison) {
  Table table("rrrll");
  constexpr size_t kLongest = 50;
  table.add({"step", "relative", "largest", "", "tensor"});
  for (const Difference& tensor : comparison.tensors) {
    table.add({tensor.step ? std::to_string(*tensor.step) : "-", brief(tensor.relative_error),
               brief(tensor.max_error), tensor.diverges ? "!" : "", clipped(tensor.name, kLongest)},
              tensor.note);
  }
  table.print_wrapped();
  print_line("");
  if (!comparison.skipped.empty()) {
    print_paragraph("no counterpart for " + counted(comparison.skipped.size(), "array") +
                    ", such as '" + comparison.skipped.front() + "'");
  }
  print_paragraph(comparison.plan.device + " in " + comparison.precision + " against " +
                  comparison.against + ", at a tolerance of " + brief(comparison.tolerance));
  for (const Difference& tensor : comparison.tensors) {
    if (tensor.is_output) print_paragraph("output " + error_text(tensor));
  }
  const Difference* first = comparison.first_divergence();
  if (first == nullptr) {
    return print_line("no divergence in " + counted(comparison.tensors.size(), "tensor"));
  }
  print_paragraph("first divergence: " + error_text(*first));
  if (first->step) {
    print_paragraph("it is stored by step " + std::to_string(*first->step) + ": " +
                    comparison.plan.steps.at(*first->step).kernel);
  }
}

void print_text(const Result& result) {
  print_line(printable(result.input.string()));
  print_answer(result.answer);

  Table outputs("llllllll");
  for (const OutputSummary& output : result.outputs) {
    if ((!result.answer.top.empty() || result.answer.boxes) && output.file.empty()) continue;
    outputs.add({"", output.name, std::string(name_of(output.dtype)), shape_text(output.shape),
                 "min " + brief(output.min), "mean " + brief(output.mean),
                 "max " + brief(output.max), output.file.string()});
  }
  outputs.print();
  if (!result.picture.empty()) print_line("  drawn in " + printable(result.picture.string()));
}

void print_text(const Quantized& quantized) {
  const QuantizeReport& report = quantized.report;
  print_line("calibrated on " + counted(report.calibration_samples, "sample") + ", checked on " +
             std::to_string(report.checking_samples) + " others");
  Table outputs("lrr");
  const bool has_classes = std::ranges::any_of(
      report.outputs, [](const OutputError& output) { return output.agreement.has_value(); });
  outputs.add({"output", "error", has_classes ? "top-1 agreement" : ""});
  for (const auto& [name, error, agreement] : report.outputs) {
    outputs.add({name, fixed(error, 3), agreement ? fixed(100 * *agreement, 1) + "%" : ""});
  }
  print_line("");
  outputs.print_wrapped();
  print_line("");
  print_line(counted(report.quantized_layers, "layer") + " in 8 bits, " +
             std::to_string(report.float_layers.size()) + " in float");
  Table layers("lll");
  for (const auto& [name, reason] : report.float_layers) layers.add({"", name, reason});
  if (!report.float_layers.empty()) layers.print_wrapped();
  print_line(fixed(report.speedup(), 2) +
             "x the speed on one thread: " + fixed(report.quantized_milliseconds, 3) +
             " ms, from " + fixed(report.float_milliseconds, 3));
  if (report.speedup() < 1) print_line("on this machine the float model is the faster one");
  print_line("wrote " + printable(quantized.file.string()) + ": " +
             megabytes(report.quantized_bytes) + ", from " + megabytes(report.float_bytes));
}

void print_text(const Benchmark& benchmark) {
  if (benchmark.profiled) print_profile(benchmark);
  print_line(printable(benchmark.model.string()) + " on " + where(benchmark.plan));
  print_line("median " + fixed(benchmark.median_ms, 3) + " ms, fastest " +
             fixed(benchmark.min_ms, 3) + " ms, 90th percentile " + fixed(benchmark.p90_ms, 3) +
             " ms, over " + counted(benchmark.runs, "run"));
  print_line("load " + fixed(benchmark.load_ms, 1) + " ms, first run " +
             fixed(benchmark.first_run_ms, 1) + " ms, arena " +
             megabytes(benchmark.plan.arena_bytes));
}

void print_text(const Model& model, const Explanation& plan) {
  Table tensors("lllll");
  add_tensors(tensors, "input", model.inputs());
  add_tensors(tensors, "output", model.outputs());
  tensors.print_wrapped();
  print_line("");

  Table steps("rlllll");
  steps.add({"#", "kernel", "type", "layout", "output", "nodes"});
  int64_t multiply_adds = 0;
  for (int number = 0; const StepInfo& step : plan.steps) {
    steps.add({std::to_string(number++), step.kernel, step.precision, step.layout,
               shape_text(step.output_shape), nodes_text(step.nodes)},
              step.note);
    multiply_adds += step.multiply_adds;
  }
  steps.print_wrapped();
  print_line("");
  print_paragraph(counted(plan.steps.size(), "step") + " on " + where(plan) + "; " +
                  fixed(static_cast<double>(multiply_adds) / 1e6, 1) + " million multiply-adds");
  print_line("weights " + megabytes(plan.weight_bytes) + ", arena " + megabytes(plan.arena_bytes) +
             " for at most " + megabytes(plan.live_bytes) + " of live tensors");
}

}  // namespace dwell::cli
