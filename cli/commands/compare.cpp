#include <algorithm>
#include <cctype>

#include "commands/commands.h"
#include "commands/input.h"
#include "data/files.h"
#include "data/npy.h"
#include "dwell/error.h"
#include "inspect/files.h"
#include "inspect/trace.h"
#include "report/report.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

namespace fs = std::filesystem;

constexpr double kFloatTolerance = 1e-3;
/// For results that are rounded differently on the two sides.
constexpr double kRoundedTolerance = 5e-2;

std::vector<Tensor> read_inputs(const CompareArguments& options, const Model& model) {
  if (options.inputs.size() != model.inputs().size()) {
    throw InputError(options.model.path.string() + ": give one INPUT for each of the model's " +
                     std::to_string(model.inputs().size()));
  }
  const vision::Recipe recipe(model, options.pixels);
  const InputReader reader(model, recipe);
  std::vector<Tensor> tensors;
  for (const std::string& argument : options.inputs) {
    const fs::path path = utf8_path(argument);
    Input input = naming(path, [&] { return reader.read(path, tensors.size()); });
    if (!input.note.empty()) complain(argument + ": note: " + input.note);
    tensors.push_back(std::move(input.tensor));
  }
  return tensors;
}

/// A name without the marks that people replace to make a file name of it.
std::string loosely(std::string_view name) {
  std::string words;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0 || letter >= 128) {
      words += static_cast<char>(letter);
    } else if (!words.empty() && words.back() != ' ') {
      words += ' ';
    }
  }
  return words;
}

const FileTensor* find_tensor(const std::vector<FileTensor>& tensors, const std::string& name) {
  const auto exact = std::ranges::find(tensors, name, &FileTensor::name);
  if (exact != tensors.end()) return &*exact;
  const auto is_like = [&, words = loosely(name)](const FileTensor& tensor) {
    return loosely(tensor.name) == words;
  };
  if (std::ranges::count_if(tensors, is_like) != 1) return nullptr;
  return &*std::ranges::find_if(tensors, is_like);
}

Readings read_folder(const fs::path& folder, const Tracer& tracer,
                     std::vector<std::string>& unused) {
  Readings readings;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.extension() != ".npy" || fs::is_other(file)) continue;
    const std::string name = file.lexically_relative(folder).replace_extension().generic_string();
    const FileTensor* tensor = find_tensor(tracer.tensors(), name);
    if (tensor == nullptr) {
      unused.push_back(name);
      continue;
    }
    const Tensor array = naming(file, [&] { return decode_npy(read_file(file)); });
    if (!readings.emplace(tensor->name, Reading{real_tensor(array, tensor->quantization)}).second) {
      throw InputError(folder.string() + ": two files hold the tensor '" + tensor->name + "'");
    }
  }
  if (readings.empty()) {
    throw InputError(folder.string() + ": no .npy file is named after a tensor, such as '" +
                     tracer.tensors().back().name + "'");
  }
  return readings;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Difference measure(const FileTensor& tensor, const Reading& ours, const Tensor& theirs,
                   double tolerance) {
  Difference difference{.name = tensor.name, .is_output = tensor.is_output, .step = ours.step};
  if (squeezed(ours.values.shape()) != squeezed(theirs.shape())) {
    difference.note =
        "its shape is " + shape_text(ours.values.shape()) + ", not " + shape_text(theirs.shape());
    return difference;
  }
  const auto [largest, relative] = distance(ours.values, theirs);
  difference.max_error = largest;
  difference.relative_error = relative;
  difference.diverges = relative > tolerance;
  return difference;
}

}  // namespace

bool compare(const CompareArguments& options) {
  if (!(options.tolerance.value_or(0) >= 0)) throw UsageError("--tolerance must not be negative");
  const LoadOptions& load = options.model.load;
  const Model model = load_keeping_files(options.model.path, load);
  const std::vector<Tensor> inputs = read_inputs(options, model);
  // A profile checks the inputs, and names the steps.
  Comparison comparison{
      .plan = model.profile(inputs, 1), .precision = load.precision, .against = options.against};
  const Tracer tracer(model, inputs);

  const std::string family = options.against.substr(0, options.against.find(':'));
  const bool is_device =
      family == "cpu" || family == "reference" || family == "opencl" || family == "cuda";
  const fs::path folder = utf8_path(options.against);
  if (!is_device && !fs::is_directory(folder)) {
    throw InputError("--against: '" + options.against + "' is neither a device nor a folder");
  }
  if (is_device && fs::is_directory(folder)) {
    complain("note: comparing against the device; the folder is ./" + options.against);
  }
  const LoadOptions other{
      .device = options.against, .threads = load.threads, .memory_limit = load.memory_limit};
  Readings theirs = is_device ? tracer.as_run(load_keeping_files(files_of(model), other))
                              : read_folder(folder, tracer, comparison.skipped);
  Readings ours = tracer.as_run(model);

  // What either plan hides, inside a fused step or by a pass, has to be asked for.
  std::vector<const FileTensor*> hidden;
  for (const FileTensor& tensor : tracer.tensors()) {
    const bool is_theirs = theirs.contains(tensor.name);
    if (is_theirs ? ours.contains(tensor.name) : !is_device) continue;
    if (tensor.can_be_asked) hidden.push_back(&tensor);
    if (!tensor.can_be_asked && !is_device) comparison.skipped.push_back(tensor.name);
  }
  const auto replace = [&](Readings& readings, const LoadOptions& side) {
    for (auto& [name, reading] : tracer.as_asked(side, hidden)) readings[name] = std::move(reading);
  };
  replace(ours, load);
  if (is_device) replace(theirs, other);

  const bool is_rounded = load.precision != "f32" || (tracer.is_quantized() && !is_device);
  comparison.tolerance =
      options.tolerance.value_or(is_rounded ? kRoundedTolerance : kFloatTolerance);
  for (const FileTensor& tensor : tracer.tensors()) {
    if (!ours.contains(tensor.name) || !theirs.contains(tensor.name)) continue;
    comparison.tensors.push_back(
        measure(tensor, ours.at(tensor.name), theirs.at(tensor.name).values, comparison.tolerance));
  }
  if (comparison.tensors.empty()) {
    throw InputError(options.against + ": its tensors all lie inside the model's 8-bit layers");
  }
  std::ranges::sort(comparison.skipped);
  options.model.json ? print_json(comparison) : print_text(comparison);
  return comparison.first_divergence() == nullptr;
}

}  // namespace dwell::cli
