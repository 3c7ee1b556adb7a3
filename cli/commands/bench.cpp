#include <algorithm>
#include <map>
#include <random>

#include "commands/commands.h"
#include "commands/shapes.h"
#include "commands/stopwatch.h"
#include "inspect/queries.h"
#include "inspect/real_values.h"
#include "report/report.h"

namespace dwell::cli {
namespace {

constexpr double kWarmUpMilliseconds = 100;
constexpr double kTimedMilliseconds = 1000;
constexpr size_t kFewestRuns = 5;
constexpr size_t kMostRuns = 10000;

/// Values from 0 to 1: like a scaled photo for floats, and safe as indices or sizes for integers.
Tensor random_tensor(const TensorInfo& info, const Shape& shape) {
  std::minstd_rand engine;
  std::uniform_real_distribution<double> uniform;
  Tensor tensor(info.dtype, shape);
  std::vector<double> values(tensor.size());
  std::ranges::generate(values, [&] { return uniform(engine); });
  store_real_values(values, info.quantization, tensor);
  return tensor;
}

double time_once(const Model& model, std::span<const Tensor> inputs) {
  const Stopwatch watch;
  model(inputs);
  return watch.milliseconds();
}

std::vector<double> sorted_times(const Model& model, std::span<const Tensor> inputs) {
  for (const Stopwatch watch; watch.milliseconds() < kWarmUpMilliseconds;) model(inputs);
  std::vector<double> times;
  const Stopwatch watch;
  while (times.size() < kFewestRuns ||
         (times.size() < kMostRuns && watch.milliseconds() < kTimedMilliseconds)) {
    times.push_back(time_once(model, inputs));
  }
  std::ranges::sort(times);
  return times;
}

/// Peak multiply-adds per second on all the plan's threads, for each precision that has any.
std::map<std::string, double> peaks_of(const Explanation& plan) {
  std::map<std::string, double> peaks;
  // Only the CPU's peak can be measured.
  if (plan.device != "cpu" && plan.device != "reference") return peaks;
  for (const StepInfo& step : plan.steps) {
    const std::string& precision = step.precision;
    const bool has_peak = precision == "f32" || precision == "bf16" || precision == "int8";
    if (has_peak && step.multiply_adds > 0 && !peaks.contains(precision)) {
      peaks[precision] = measure_peak(precision) * plan.threads;
    }
  }
  return peaks;
}

}  // namespace

std::vector<Tensor> random_inputs(const Model& model, const std::map<std::string, Shape>& shapes) {
  std::vector<Tensor> inputs;
  for (const TensorInfo& input : model.inputs()) {
    inputs.push_back(random_tensor(input, shapes.at(input.name)));
  }
  return inputs;
}

Benchmark time_model(const Model& model, const std::map<std::string, Shape>& shapes, bool profile) {
  Benchmark result{.profiled = profile};
  // Planning first refuses a wrong shape before anything of that size is allocated.
  const Stopwatch planning;
  result.plan = model.explain(shapes);
  result.first_run_ms = planning.milliseconds();
  const std::vector<Tensor> inputs = random_inputs(model, shapes);
  result.first_run_ms += time_once(model, inputs);

  const std::vector<double> times = sorted_times(model, inputs);
  result.runs = static_cast<int>(times.size());
  result.min_ms = times.front();
  result.median_ms = times[times.size() / 2];
  result.p90_ms = times[times.size() * 9 / 10];
  if (profile) {
    result.plan = model.profile(inputs, result.runs);
    result.peaks = peaks_of(result.plan);
  }
  return result;
}

void bench(const BenchArguments& options) {
  const Stopwatch loading;
  const Model model = Model::load(options.model.path, options.model.load);
  const double load_ms = loading.milliseconds();
  Benchmark result =
      time_model(model, input_shapes(model.inputs(), options.shapes), options.profile);
  result.model = options.model.path;
  result.load_ms = load_ms;
  options.model.json ? print_json(result) : print_text(result);
}

}  // namespace dwell::cli
