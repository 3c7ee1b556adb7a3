// What the commands find, printed for people by text.cpp and for programs by json.cpp.
#pragma once

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dwell/answer.h"
#include "dwell/model.h"
#include "dwell/quantize.h"
#include "inspect/inspect.h"

namespace dwell::cli {

/// The statistics are of real values, after any dequantization.
struct OutputSummary {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = std::numeric_limits<double>::quiet_NaN();
  double mean = 0;
  /// Empty unless the output was saved.
  std::filesystem::path file;
};

struct Result {
  std::filesystem::path input;
  /// Of a video: the frame's number, and its time if the stream has a rate.
  std::optional<int64_t> frame;
  std::optional<double> seconds;
  Answer answer;
  /// Empty for a frame that has another answer.
  std::vector<OutputSummary> outputs;
  /// Empty unless the photo was drawn on.
  std::filesystem::path picture;
  /// What the answer does not show, if anything.
  std::string note;
};

struct Benchmark {
  /// The time that a step's multiply-adds would take at the peak rate.
  double floor_ms(const StepInfo& step) const {
    const auto peak = peaks.find(step.precision);
    return peak == peaks.end() ? 0 : 1e3 * static_cast<double>(step.multiply_adds) / peak->second;
  }

  std::filesystem::path model;
  /// Whether the steps were timed and the peaks measured.
  bool profiled = false;
  Explanation plan;
  /// Multiply-adds per second on all threads, by precision.
  std::map<std::string, double> peaks;
  double load_ms = 0;
  /// Includes planning.
  double first_run_ms = 0;
  int runs = 0;
  double min_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
};

/// How far one of the file's tensors is from its counterpart.
struct Difference {
  std::string name;
  bool is_output = false;
  /// The step that stores it in the plan that really runs.
  std::optional<size_t> step;
  double max_error = std::numeric_limits<double>::infinity();
  double relative_error = std::numeric_limits<double>::infinity();
  bool diverges = true;
  /// Why there are no figures.
  std::string note;
};

struct Comparison {
  const Difference* first_divergence() const {
    const auto found = std::ranges::find(tensors, true, &Difference::diverges);
    return found == tensors.end() ? nullptr : &*found;
  }

  Explanation plan;
  std::string precision;
  std::string against;
  double tolerance = 0;
  /// In the file's order.
  std::vector<Difference> tensors;
  /// A folder's arrays that have no counterpart.
  std::vector<std::string> skipped;
};

struct SkippedInput {
  std::string path;
  std::string error;
};

struct Quantized {
  std::filesystem::path file;
  QuantizeReport report;
  std::vector<SkippedInput> skipped;
};

void print_text(const Quantized& quantized);
void print_text(const Comparison& comparison);
void print_text(const Result& result);
void print_text(const Benchmark& benchmark);
void print_text(const Model& model, const Explanation& plan);

void print_json(const Quantized& quantized);
void print_json(const Comparison& comparison);
void print_json(const Result& result);
void print_json(const Benchmark& benchmark);
void print_json(const Model& model, const Explanation& plan);
void print_json_error(const std::filesystem::path& input, const std::string& message);

/// A web page that holds its data as JSON, and draws itself.
std::string make_page(const Benchmark& benchmark, const Inspection& inspection);

}  // namespace dwell::cli
