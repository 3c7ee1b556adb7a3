#include "dwell/quantize.h"

#include <numeric>
#include <utility>

#include "commands/commands.h"
#include "commands/input.h"
#include "commands/sources.h"
#include "data/interrupts.h"
#include "report/progress.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

using Stage = QuantizeProgress::Stage;

/// Gives the files as samples, and shows how far the work is.
class Calibration {
 public:
  explicit Calibration(const QuantizeArguments& options) : options_(options) {}

  std::optional<Sample> next(const Model& model) {
    if (!reader_) start(model);
    while (next_ < sources_.size()) {
      Source& source = sources_[next_++];
      Sample sample{.name = source.path.string()};
      try {
        if (source.error.empty()) sample.inputs = read(source.path, model);
      } catch (const vision::BadStatistics&) {
        throw;
      } catch (const std::exception& failure) {
        source.error = failure.what();
      }
      progress_->erase();
      if (!source.error.empty()) complain(source.path.string() + ": skipped: " + source.error);
      progress_->advance();
      if (source.error.empty()) return sample;
      skipped.push_back({source.path.string(), source.error});
    }
    return std::nullopt;
  }

  void show(const QuantizeProgress& now) {
    if (now.stage == Stage::calibrating) return;
    if (std::exchange(stage_, now.stage) != now.stage) {
      progress_.emplace(now.total, name_of(now.stage));
    }
    if (now.stage == Stage::writing) writing_.emplace(Uninterrupted::file);
    progress_->erase();
    progress_->advance();
  }

  std::vector<SkippedInput> skipped;

 private:
  static std::string name_of(Stage stage) {
    switch (stage) {
      case Stage::calibrating: return "calibrating";
      case Stage::ranking: return "ranking the layers";
      case Stage::checking: return "checking";
      case Stage::timing: return "timing";
      case Stage::writing: break;
    }
    return "writing";
  }

  /// It waits for the model, whose faults come first.
  void start(const Model& model) {
    sources_ = list_sources(options_.inputs, options_.is_recursive);
    for (const Source& source : sources_) {
      if (std::error_code ignored;
          std::filesystem::equivalent(source.path, options_.out, ignored)) {
        throw InputError(source.path.string() + ": the result must not replace a sample");
      }
    }
    reader_.emplace(model, recipe_.emplace(model, options_.pixels));
    progress_.emplace(sources_.size(), name_of(Stage::calibrating));
  }

  std::map<std::string, Tensor> read(const std::filesystem::path& path, const Model& model) const {
    if (model.inputs().size() == 1)
      return {{model.inputs()[0].name, reader_->read(path, 0).tensor}};
    std::vector<size_t> indices(model.inputs().size());
    std::iota(indices.begin(), indices.end(), 0);
    const std::vector<Input> inputs = reader_->read_archive(path, indices);
    std::map<std::string, Tensor> named;
    for (const size_t index : indices) named[model.inputs()[index].name] = inputs[index].tensor;
    return named;
  }

  const QuantizeArguments& options_;
  std::vector<Source> sources_;
  size_t next_ = 0;
  std::optional<vision::Recipe> recipe_;
  std::optional<InputReader> reader_;
  Stage stage_ = Stage::calibrating;
  std::optional<Progress> progress_;
  std::optional<Uninterrupted> writing_;
};

Quantized quantize_with_progress(const QuantizeArguments& options) {
  Calibration calibration(options);
  QuantizeOptions settings = options.bounds;
  settings.threads = options.model.load.threads;
  settings.memory_limit = options.model.load.memory_limit;
  settings.on_progress = [&](const QuantizeProgress& now) { calibration.show(now); };
  const auto samples = [&](const Model& model) { return calibration.next(model); };
  const QuantizeReport report = dwell::quantize(options.model.path, samples, options.out, settings);
  return {options.out, report, calibration.skipped};
}

}  // namespace

void quantize(const QuantizeArguments& options) {
  const Quantized result = quantize_with_progress(options);
  options.model.json ? print_json(result) : print_text(result);
}

}  // namespace dwell::cli
