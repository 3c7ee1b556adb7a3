#include <algorithm>
#include <map>

#include "base/errors.h"
#include "dwell/model.h"
#include "inspect/step_list.h"
#include "runtime/preview.h"
#include "runtime/run.h"

namespace dwell {
namespace {

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

void add_estimates(const RegionVisit& visit, std::span<const size_t> numbers,
                   std::map<size_t, CostSplit>& estimates) {
  if (!visit.compiled) return;
  const Device& device = *visit.compiled->backend.device;
  const int64_t turns =
      ceil_div(visit.part.rounds, visit.part.is_side_by_side ? device.threads() : 1);
  for (size_t step = 0; step < numbers.size(); ++step) {
    for (const auto& [term, milliseconds] : device.estimate(visit.compiled->plan, step)) {
      estimates[numbers[step]][term] += milliseconds * static_cast<double>(turns);
    }
  }
}

}  // namespace

Explanation Model::explain(const std::map<std::string, Shape>& shapes) const {
  return compiled_->within_limits([&] {
    StepList steps(*compiled_);
    preview(*compiled_, compiled_->signature().shapes_in_order(shapes),
            [&](const RegionVisit& visit) { steps.add(visit); });
    return steps.explanation();
  });
}

Explanation Model::profile(std::span<const Tensor> inputs, int runs) const {
  return report_out_of_memory([&] {
    require<InputError>(runs > 0, "a profile needs at least one run, but got ", runs);
    // The first run lists the steps, warms the caches and maps the arena. Describing steps between
    // those of a timed run would cool the caches again.
    StepList steps(*compiled_);
    std::vector<std::vector<size_t>> numbers;
    std::map<size_t, CostSplit> estimates;
    const RegionVisitor list = [&](const RegionVisit& visit) {
      add_estimates(visit, numbers.emplace_back(steps.add(visit)), estimates);
    };
    run_model(*compiled_, inputs, {}, &list);

    Explanation explanation = steps.explanation();
    std::vector<std::vector<double>> samples(explanation.steps.size(), std::vector<double>(runs));
    for (int run = 0; run < runs; ++run) {
      auto next = numbers.begin();
      const RegionVisitor record = [&](const RegionVisit& visit) {
        for (size_t step = 0; const size_t number : *next++)
          samples[number][run] += visit.seconds[step++];
      };
      run_model(*compiled_, inputs, {}, &record);
    }
    for (size_t number = 0; StepInfo & step : explanation.steps) {
      step.estimate = std::move(estimates[number]);
      step.milliseconds = 1e3 * median(std::move(samples[number++]));
    }
    return explanation;
  });
}

}  // namespace dwell
