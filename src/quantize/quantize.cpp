// From a float ONNX file to one in 8 bits, in these steps:
//
//   prepare     raises the opset and folds batch norms
//   layers      finds the convolutions and matrix products
//   samples     sets some aside, and `statistics` measures each layer's input on the others
//   groups      finds the layers that read the same bytes
//   qdq         writes the file, with the steps of `ranges` and the weights of `rounding`
//   choice      keeps layers in float until `judge` finds the error small enough
#include "dwell/quantize.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <system_error>

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "formats/declaration.h"
#include "inspect/files.h"
#include "platform/files.h"
#include "quantize/choice.h"
#include "quantize/prepare.h"
#include "quantize/samples.h"

namespace dwell {
namespace quantizer {
namespace {

namespace fs = std::filesystem;
using Stage = QuantizeProgress::Stage;

/// Any less is within the noise of a measurement.
constexpr double kLeastSpeedup = 1.05;

/// Of the very bytes that `model` was loaded from.
Network float_network(const Model& model, const fs::path& path) {
  ModelFile file = files_of(model);
  // A branch that the reader skips may have its weights in a file that is not among them yet.
  std::error_code ignored;
  file.folder = folder_of(path, ignored);
  if (const std::string format = declaration_of(file).format; format != "onnx") {
    fail<UnsupportedError>("only ONNX can be quantized, and this is ",
                           format == "tflite" ? "TFLite" : "OpenVINO IR",
                           ": export the float model as ONNX");
  }
  Network network(std::move(file));
  for (const onnx::NodeProto& node : network.nodes()) {
    const std::string_view type = node.op_type;
    if (type.starts_with("QLinear") || type.find("uantize") != type.npos ||
        type.find("Integer") != type.npos || type == "QGemm" || type == "MatMulNBits") {
      fail<InputError>("it is already quantized, as it has a ", type, ": give the float model");
    }
  }
  return network;
}

void check_destination(const fs::path& out, const ModelFile& source) {
  std::error_code ignored;
  std::vector<fs::path> own_files = {source.name};
  for (const auto& entry : source.weight_files) own_files.push_back(utf8_path(entry.first));
  for (const fs::path& name : own_files) {
    require<InputError>(!fs::equivalent(*source.folder / name, out, ignored), out.string(),
                        ": the result must not replace the float model");
  }
  require<InputError>(
      out.has_filename() && (!fs::exists(out, ignored) || fs::is_regular_file(out, ignored)),
      out.string(), ": the result needs the name of a file");
  require<InputError>(fs::is_directory(folder_of(out, ignored), ignored), out.string(),
                      ": its folder does not exist");
}

std::string prepare(const Network& source) {
  return source.edited([&](GraphEditor& editor) {
    // The report names nodes, and Dwell's names for those without one count the file's nodes.
    for (size_t index = 0; index < source.nodes().size(); ++index) {
      EditedNode& node = editor.node(index);
      if (node.name.empty()) node.name = editor.new_name(text(node.type, "_", index));
    }
    raise_opset(source, editor);
    fold_channel_arithmetic(source, editor);
  });
}

Layers layers_of(const Network& network) {
  Layers layers = find_layers(network);
  if (!layers.candidates.empty()) return layers;
  require<UnsupportedError>(!layers.others.empty(), "it has no convolution or matrix product");
  fail<UnsupportedError>("none of its layers can be quantized. The first is '",
                         layers.others[0].name, "': ", layers.others[0].reason);
}

/// The least milliseconds of each model. They take turns, so that a busy machine slows both.
std::array<double, 2> race(const std::array<Model, 2>& models, const Feed& sample,
                           const Workers& workers) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  constexpr int kFewestTurns = 2;
  constexpr int kMostTurns = 20;
  // The first run of a turn fills the cache.
  constexpr int kRunsPerTurn = 3;
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  std::array<double, 2> least = {HUGE_VAL, HUGE_VAL};
  for (int turn = 0; turn < kFewestTurns || (turn < kMostTurns && Clock::now() < end); ++turn) {
    workers.report(Stage::timing, turn, 0);
    for (size_t index = 0; index < models.size(); ++index) {
      for (int run = 0; run < kRunsPerTurn; ++run) {
        const Clock::time_point start = Clock::now();
        models[index](sample);
        least[index] = std::min(least[index], Milliseconds(Clock::now() - start).count());
      }
    }
  }
  return least;
}

QuantizeReport run(const fs::path& path, const SampleReader& samples, const fs::path& out,
                   const QuantizeOptions& options) {
  require<InputError>(options.max_error > 0, "the bound on the error must be positive");
  require<InputError>(options.min_speedup.value_or(0) >= 0,
                      "the least speed-up must not be negative");
  require<InputError>(options.threads >= 0, "the number of threads must not be negative");
  const Workers workers(options);
  const Model original = load_keeping_files(path, workers.load_options());
  const Network source = blame(path.string(), [&] { return float_network(original, path); });
  check_destination(out, source.file());
  const Network network = blame(path.string(), [&] { return Network(prepare(source)); });
  const Layers found = blame(path.string(), [&] { return layers_of(network); });
  const std::span<const Layer> layers = found.candidates;

  Calibrator calibrator(network.bytes(), layers, workers);
  SampleSplit split =
      read_samples(samples, original, workers, [&](const Feed& feed) { calibrator.add(feed); });
  const Feed sample = split.set_aside.front();
  const Judge judge(network, source.file(), std::move(split.set_aside), workers);
  QdqWriter writer(network, layers, std::move(calibrator).finish(), sample, workers);
  const Choice choice = choose_layers(layers, writer, judge, options.max_error, workers);

  const auto [before, after] = race({original, workers.load(choice.file)}, sample, workers);
  QuantizeReport report{.calibration_samples = split.calibrated,
                        .checking_samples = std::ssize(judge.samples()),
                        .outputs = choice.errors,
                        .quantized_layers = std::ssize(layers) - std::ssize(choice.unsuited) -
                                            std::ssize(choice.harmful),
                        .float_layers = choice.harmful,
                        .float_milliseconds = before,
                        .quantized_milliseconds = after,
                        .float_bytes = static_cast<int64_t>(total_bytes(source.file())),
                        .quantized_bytes = std::ssize(choice.file)};
  for (const auto* list : {&choice.unsuited, &found.others}) {
    report.float_layers.insert(report.float_layers.end(), list->begin(), list->end());
  }
  const double least = options.min_speedup.value_or(choice.harmful.empty() ? 0 : kLeastSpeedup);
  if (report.quantized_layers == 0 || report.speedup() < least) {
    fail<UnsupportedError>(
        path.string(), ": an error of at most ", options.max_error, " leaves ",
        report.quantized_layers, " of ", layers.size(), " layers in 8 bits, and ",
        report.quantized_layers == 0
            ? "no gain in speed"
            : text(std::setprecision(3), report.speedup(), "x the speed, which is under ", least),
        choice.harmful.empty()
            ? ""
            : ". Check that the samples are prepared as in training, or allow a larger error");
  }
  workers.report(Stage::writing, 0, 0);
  std::error_code error;
  const fs::path target = fs::weakly_canonical(out, error);
  if (!error) error = replace_file(target, choice.file);
  require<Error>(!error, "cannot write ", out.string(), ": ", error.message());
  return report;
}

}  // namespace
}  // namespace quantizer

QuantizeReport quantize(const std::filesystem::path& source, const SampleReader& samples,
                        const std::filesystem::path& out, const QuantizeOptions& options) {
  return report_out_of_memory([&] { return quantizer::run(source, samples, out, options); });
}

}  // namespace dwell
