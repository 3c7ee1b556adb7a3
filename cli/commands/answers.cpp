#include "commands/answers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "commands/scene.h"
#include "data/files.h"
#include "data/npy.h"
#include "dwell/error.h"
#include "inspect/real_values.h"
#include "report/draw.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

namespace fs = std::filesystem;

OutputSummary summarize(const RealOutput& output, const Tensor& tensor, const std::string& name) {
  OutputSummary summary{.name = name, .dtype = tensor.dtype(), .shape = tensor.shape()};
  for (const double value : output.values) {
    summary.min = std::fmin(summary.min, value);
    summary.max = std::fmax(summary.max, value);
    summary.mean += value;
  }
  summary.mean /= static_cast<double>(output.values.size());
  return summary;
}

/// An output that is all NaN is an error. Some NaN gets a note, as classes and boxes would hide it.
void check_numbers(const RealOutput& output, const std::string& name, std::string& note) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  const size_t count = std::ranges::count_if(output.values, is_nan);
  if (count == 0) return;
  const std::string what = "output '" + printable(name) + "'";
  if (count == output.values.size()) throw InputError(what + " is all NaN");
  if (!note.empty()) note += "; ";
  note += what + " has " + counted(count, "NaN");
}

/// Whether the outputs are a single vector of two or more scores.
bool is_classification(std::span<const Tensor> outputs) {
  if (outputs.size() != 1 || outputs.front().size() < 2) return false;
  return std::ranges::count_if(outputs.front().shape(), [](int64_t size) { return size > 1; }) == 1;
}

}  // namespace

Answers::Answers(const RunArguments& options, const Model& model)
    : options_(options),
      model_(model),
      labels_(options.labels.empty() ? Labels(model.metadata().labels)
                                     : Labels::read(options.labels)) {
  if (!options.out.empty()) fs::create_directories(options.out);
  if (!options.draw.empty()) fs::create_directories(options.draw);
}

void Answers::protect(const fs::path& input) {
  if (options_.out.empty() && options_.draw.empty()) return;
  std::error_code missing;
  inputs_.insert(fs::canonical(input, missing).string());
}

Result Answers::interpret(const fs::path& input, std::optional<Image> photo,
                          const std::optional<Framing>& framing, std::span<const Tensor> outputs) {
  Result result{.input = input};
  std::vector<RealOutput> reals;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const TensorInfo& info = model_.outputs()[index];
    reals.emplace_back(outputs[index], info);
    check_numbers(reals.back(), info.name, result.note);
    result.outputs.push_back(summarize(reals.back(), outputs[index], info.name));
  }
  if (framing) result.boxes = find_boxes(reals, *framing);
  if (result.boxes) {
    const Labels labels = labels_.for_detector(!is_post_process(reals, *framing));
    for (Box& box : *result.boxes) box.kind.label = labels.of(box.kind.index);
  } else if (is_classification(outputs)) {
    result.top = top_classes(reals.front().values);
  }
  if (options_.out.empty() && options_.draw.empty()) return result;

  const std::string stem = unused_stem(input);
  if (!options_.draw.empty()) {
    if (!photo) throw InputError("--draw needs a photo, not an array");
    const auto is_labelled = [&](size_t classes) { return labels_.fitted_to(classes).has_value(); };
    if (result.boxes) {
      draw_boxes(*photo, *result.boxes);
    } else if (const std::optional<ClassMap> map = find_class_map(reals, *framing, is_labelled)) {
      draw_overlay(*photo, *map, *framing);
    } else {
      throw InputError(
          "--draw finds no boxes, mask or class map that it is sure of among the model's "
          "outputs; if one has a score for each class, name the classes with --labels");
    }
    result.picture = options_.draw / (stem + ".drawn.png");
    save(result.picture, encode_png(*photo));
  }
  // Outputs go by number, because a name from the model could lead out of the folder.
  for (size_t index = 0; index < outputs.size() && !options_.out.empty(); ++index) {
    result.outputs[index].file = options_.out / (stem + "." + std::to_string(index) + ".npy");
    save(result.outputs[index].file, encode_npy(outputs[index]));
  }
  return result;
}

std::vector<ClassScore> Answers::top_classes(const std::vector<double>& scores) const {
  if (std::ranges::none_of(scores, [](double score) { return std::isfinite(score); })) {
    throw InputError("the scores are all infinite or NaN");
  }
  const std::optional<Labels> labels = labels_.fitted_to(scores.size());
  if (!labels && !options_.labels.empty()) {
    throw InputError("the model scores " + std::to_string(scores.size()) + " classes, but " +
                     options_.labels.string() + " names " + std::to_string(labels_.size()) +
                     "; look for a missing or extra line, or a missing background");
  }
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), size_t{0});
  const auto last = order.begin() + std::min<int64_t>(options_.top, std::ssize(order));
  std::ranges::partial_sort(order, last, {}, [&](size_t index) {
    return std::pair(std::isnan(scores[index]) ? HUGE_VAL : -scores[index], index);
  });

  std::vector<ClassScore> top;
  for (const size_t index : std::span(order.begin(), last)) {
    top.push_back({index, labels ? labels->of(index) : std::nullopt, scores[index]});
  }
  return top;
}

void Answers::save(const fs::path& path, std::string_view bytes) const {
  std::error_code missing;
  if (const fs::path real = fs::canonical(path, missing); !missing && inputs_.contains(real)) {
    throw InputError(path.string() + " is an input, and would be overwritten");
  }
  replace_file(path, bytes);
}

std::string Answers::unused_stem(const fs::path& input) {
  std::string stem = input.stem();
  for (int copy = 2; !stems_.insert(stem).second; ++copy) {
    stem = input.stem().string() + "-" + std::to_string(copy);
  }
  return stem;
}

}  // namespace dwell::cli
