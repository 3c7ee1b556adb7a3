// Files are read ahead on other threads, run in batches and reported in order.
#include <algorithm>
#include <cstring>
#include <utility>

#include "commands/answers.h"
#include "commands/commands.h"
#include "commands/input.h"
#include "commands/read_ahead.h"
#include "commands/sources.h"
#include "commands/video.h"
#include "data/files.h"
#include "data/y4m.h"
#include "dwell/error.h"
#include "inspect/queries.h"
#include "report/progress.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

constexpr size_t kCpuBatch = 8;
constexpr size_t kGpuBatch = 32;
/// ImageNet's 21,000 classes take under 1 MiB.
constexpr size_t kMostLabelBytes = 16 << 20;

/// One run of the model.
struct Job {
  std::span<const Source> sources;
  std::string error;
  /// Whether the error is one that every other photo would repeat.
  bool ends_run = false;
  std::string note;
  /// In the model's order.
  std::vector<Tensor> inputs;
  /// The first photo's. Its outputs are empty until it has run.
  Outcome outcome;
  bool has_photo = false;
  /// How many copies of the photo fill a batch of fixed size.
  size_t copies = 1;
};

std::optional<vision::Labels> read_labels(const std::filesystem::path& path) {
  if (path.empty()) return std::nullopt;
  return naming(
      path, [&] { return vision::Labels::parse(read_file(path, kMostLabelBytes), path.string()); });
}

/// By the names of the inputs that they feed.
using Files = std::map<std::string, std::filesystem::path>;

/// Those of --input.
Files fixed_files(const RunArguments& options, const Model& model) {
  Files files;
  for (const std::string& argument : options.fixed_inputs) {
    const auto found = std::ranges::find_if(model.inputs(), [&](const TensorInfo& input) {
      return argument.starts_with(input.name + "=");
    });
    if (found == model.inputs().end()) {
      throw InputError("--input takes NAME=FILE, and '" + argument +
                       "' names no input of the model");
    }
    files[found->name] = utf8_path(argument.substr(found->name.size() + 1));
  }
  return files;
}

/// The tensors of --input are read once the recipe is known, so only their names are in it.
TaskOptions with_inputs(TaskOptions task, const Files& files) {
  for (const auto& file : files) task.inputs[file.first];
  return task;
}

/// Runs the photos among `jobs` as one batch.
void run_together(const Model& model, std::vector<Job>& jobs) {
  std::vector<Job*> photos;
  for (Job& job : jobs) {
    if (job.has_photo) photos.push_back(&job);
  }
  if (photos.size() < 2) return;
  Tensor batch(model.inputs().front().dtype,
               photos[0]->outcome.framing->batch_shape(std::ssize(photos)));
  for (auto* to = static_cast<std::byte*>(batch.data()); const Job* job : photos) {
    std::memcpy(to, job->inputs[0].data(), job->inputs[0].byte_size());
    to += job->inputs[0].byte_size();
  }
  const std::vector<Tensor> outputs = model(std::span(&batch, 1));
  for (size_t image = 0; Job * job : photos) {
    job->outcome.outputs = vision::outputs_of_image(outputs, image++, photos.size());
  }
}

class Runner {
 public:
  explicit Runner(const RunArguments& options)
      : options_(options),
        model_(Model::load(options.model.path, options.model.load)),
        fixed_files_(fixed_files(options, model_)),
        recipe_(model_, with_inputs(options.task, fixed_files_), read_labels(options.labels)),
        reader_(model_, recipe_),
        answers_(options, model_, recipe_) {
    for (const auto& file : fixed_files_) answers_.protect(file.second);
    read_fixed_inputs();
    if (open_inputs_.empty()) {
      throw InputError(options.model.path.string() + ": the model has no input left for INPUT");
    }
  }

  bool run_all() {
    const std::vector<Source> sources =
        list_sources(options_.inputs, options_.is_recursive, {options_.out, options_.draw});
    for (const Source& source : sources) answers_.protect(source.path);
    const auto is_stream = [](const Source& source) {
      return !source.is_listed && is_video(source.path);
    };
    for (auto first = sources.begin(); first != sources.end();) {
      const auto video = std::find_if(first, sources.end(), is_stream);
      if (!run_files({first, video})) return false;
      if (video == sources.end()) break;
      run_stream(*video);
      first = video + 1;
    }
    return is_all_good_;
  }

 private:
  void read_fixed_inputs() {
    for (size_t index = 0; index < model_.inputs().size(); ++index) {
      const auto file = fixed_files_.find(model_.inputs()[index].name);
      if (file == fixed_files_.end()) {
        open_inputs_.push_back(index);
        continue;
      }
      const Input input = naming(file->second, [&] { return reader_.read(file->second, index); });
      if (!input.note.empty()) complain(file->second.string() + ": note: " + input.note);
      fixed_inputs_[file->first] = input.tensor;
    }
  }

  /// A .npz file feeds all the open inputs. Other files feed one each, in the order named.
  std::vector<std::span<const Source>> group_by_run(std::span<const Source> sources) const {
    const auto stands_alone = [](const Source& source) {
      return !source.error.empty() || source.is_listed || lower_case_suffix(source.path) == ".npz";
    };
    std::vector<std::span<const Source>> runs;
    while (!sources.empty()) {
      const auto next = sources.first(std::min(open_inputs_.size(), sources.size()));
      const size_t count = std::ranges::find_if(next, stands_alone) - next.begin();
      runs.push_back(next.first(std::max<size_t>(count, 1)));
      sources = sources.subspan(runs.back().size());
    }
    return runs;
  }

  std::vector<Input> read_files(std::span<const Source> sources) const {
    if (open_inputs_.size() > 1 && lower_case_suffix(sources[0].path) == ".npz") {
      return reader_.read_archive(sources[0].path, open_inputs_);
    }
    if (sources.size() < open_inputs_.size()) {
      throw InputError("a file feeds one input, and the model has " +
                       std::to_string(open_inputs_.size()) + ": name a file for each in turn, " +
                       "give a .npz file, or fix the others with --input NAME=FILE");
    }
    std::vector<Input> inputs;
    for (const Source& source : sources) {
      const auto read = [&] { return reader_.read(source.path, open_inputs_[inputs.size()]); };
      // The first file's name heads the report.
      inputs.push_back(inputs.empty() ? read() : naming(source.path, read));
    }
    return inputs;
  }

  void fill(Job& job) const {
    for (const TensorInfo& input : model_.inputs()) {
      const auto fixed = fixed_inputs_.find(input.name);
      job.inputs.push_back(fixed != fixed_inputs_.end() ? fixed->second : Tensor());
    }
    for (size_t open = 0; Input & input : read_files(job.sources)) {
      job.inputs[open_inputs_[open++]] = input.tensor;
      add_note(job.note, input.note);
      if (job.has_photo || !input.framing) continue;
      job.has_photo = true;
      job.copies = input.framing->shape.size() == 4 ? input.tensor.shape()[0] : 1;
      job.outcome.framing = std::move(input.framing);
      if (!options_.draw.empty()) job.outcome.photo = std::move(input.photo);
    }
    if (!job.has_photo && recipe_.image_input) {
      job.outcome.is_array = true;
      job.outcome.framing = framing_of_array(job.inputs[*recipe_.image_input].shape());
    }
  }

  Job read_job(std::span<const Source> sources) const {
    Job job{.sources = sources, .error = sources[0].error, .outcome = {sources[0].path}};
    attempt(job.error, [&] {
      try {
        fill(job);
      } catch (const vision::BadStatistics&) {
        job.ends_run = true;
        throw;
      }
    });
    return job;
  }

  size_t batch_size(size_t runs) const {
    // Drawing needs the photos themselves, which may be large.
    if (runs < 2 || !options_.draw.empty()) return 1;
    // With free sides, each photo has a shape of its own.
    if (has_free_sides(model_.inputs().front()) || !vision::takes_batches(model_)) return 1;
    return options_.model.load.device == "cpu" ? kCpuBatch : kGpuBatch;
  }

  /// Returns whether to go on.
  bool run_files(std::span<const Source> sources) {
    const std::vector<std::span<const Source>> runs = group_by_run(sources);
    const size_t batch = batch_size(runs.size());
    const int readers = cpu_threads(options_.model.load);
    ReadAhead<Job> ahead(runs.size(), batch + readers, readers,
                         [&](size_t index) { return read_job(runs[index]); });
    Progress progress(runs.size());
    for (size_t first = 0; first < runs.size(); first += batch) {
      std::vector<Job> jobs(std::min(batch, runs.size() - first));
      for (Job& job : jobs) job = ahead.next().get();
      // If the batch fails, running each photo alone shows which is to blame.
      std::string ignored;
      attempt(ignored, [&] { run_together(model_, jobs); });
      for (Job& job : jobs) {
        Result result;
        attempt(job.error, [&] {
          if (job.outcome.outputs.empty()) {
            job.outcome.outputs = vision::outputs_of_image(model_(job.inputs), 0, job.copies);
          }
          result = answers_.interpret(std::move(job.outcome));
        });
        progress.erase();
        report(job, result);
        if (job.ends_run) return false;
        progress.advance();
      }
    }
    return true;
  }

  void run_stream(const Source& source) {
    std::string error = source.error;
    attempt(error, [&] {
      try {
        const vision::FrameRunner runner(model_, recipe_, fixed_inputs_);
        note_statistics();
        run_video(source.path, options_, runner, answers_);
      } catch (const vision::BadStatistics&) {
        rethrow_with_flags(model_, recipe_);
      }
    });
    if (!error.empty()) report_error(source.path.string(), error, /*as_json=*/true);
  }

  void note_statistics() {
    if (std::exchange(has_noted_statistics_, true)) return;
    const std::string note = note_on_statistics(recipe_);
    if (!note.empty()) complain(options_.model.path.string() + ": note: " + note);
  }

  void report(const Job& job, const Result& result) {
    if (job.has_photo) note_statistics();
    const std::string path = job.sources[0].path.string();
    if (!job.note.empty()) complain(path + ": note: " + job.note);
    if (!result.note.empty()) complain(path + ": note: " + result.note);
    if (!job.error.empty()) return report_error(path, job.error, options_.model.json);
    options_.model.json ? print_json(result) : print_text(result);
  }

  void report_error(const std::string& path, const std::string& error, bool as_json) {
    is_all_good_ = false;
    complain((path == "-" ? "standard input" : path) + ": " + error);
    if (as_json) print_json_error(utf8_path(path), error);
  }

  const RunArguments& options_;
  Model model_;
  Files fixed_files_;
  vision::Recipe recipe_;
  InputReader reader_;
  Answers answers_;
  std::map<std::string, Tensor> fixed_inputs_;
  /// The indices of the others.
  std::vector<size_t> open_inputs_;
  bool is_all_good_ = true;
  bool has_noted_statistics_ = false;
};

}  // namespace

bool run(const RunArguments& options) { return Runner(options).run_all(); }

}  // namespace dwell::cli
