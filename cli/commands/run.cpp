// Files are read ahead on other threads, run in batches and reported in order.
#include <algorithm>
#include <cstring>

#include "commands/answers.h"
#include "commands/commands.h"
#include "commands/read_ahead.h"
#include "data/files.h"
#include "dwell/error.h"
#include "inspect/queries.h"
#include "report/progress.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

constexpr size_t kCpuBatch = 8;
constexpr size_t kGpuBatch = 32;

/// A file to run, or an argument that yields none.
struct Source {
  std::string path;
  std::string error;
};

struct Job {
  const Source* source = nullptr;
  std::string error;
  /// Whether the error is one that every other photo would repeat.
  bool ends_run = false;
  Input input;
  /// Incomplete until the input has run.
  std::vector<Tensor> outputs;
};

/// Keeps the cause if the work fails.
template <class Work>
void attempt(std::string& error, const Work& work) {
  try {
    if (error.empty()) work();
  } catch (const std::exception& failure) {
    error = failure.what();
  }
}

void note_skipped(const std::string& folder, const Listing& listing) {
  std::string skipped;
  if (listing.other_files > 0) skipped = counted(listing.other_files, "other file");
  if (listing.other_files > 0 && listing.subfolders > 0) skipped += " and ";
  if (listing.subfolders > 0) skipped += counted(listing.subfolders, "subfolder");
  if (!skipped.empty()) complain(folder + ": note: skipped " + skipped);
}

std::vector<Source> list_sources(const std::vector<std::string>& arguments) {
  std::vector<Source> sources;
  for (const std::string& argument : arguments) {
    std::string error;
    attempt(error, [&] {
      Listing listing = list_inputs(argument);
      note_skipped(argument, listing);
      if (listing.files.empty()) throw InputError("the folder holds no " + kInputKinds + " file");
      for (std::string& file : listing.files) sources.push_back({std::move(file)});
    });
    if (!error.empty()) sources.push_back({argument, error});
  }
  return sources;
}

size_t batch_size(const RunArguments& options, const Model& model, size_t files) {
  const TensorInfo& input = model.inputs().front();
  const bool has_free_batch = input.shape.size() == 4 && !has_free_sides(input) &&
                              std::holds_alternative<std::string>(input.shape.front());
  // Drawing needs the photos themselves, which may be large.
  if (files < 2 || !has_free_batch || !options.draw.empty()) return 1;
  if (!keeps_images_apart(model)) return 1;
  return options.model.load.device == "cpu" ? kCpuBatch : kGpuBatch;
}

/// Runs the photos among `jobs` as one batch.
void run_together(const Model& model, std::vector<Job>& jobs) {
  std::vector<Job*> photos;
  for (Job& job : jobs) {
    if (job.input.framing) photos.push_back(&job);
  }
  if (photos.size() < 2) return;
  Shape shape = photos.front()->input.tensor.shape();
  shape[0] = std::ssize(photos);
  Tensor batch(model.inputs().front().dtype, shape);
  for (auto* to = static_cast<std::byte*>(batch.data()); const Job* job : photos) {
    std::memcpy(to, job->input.tensor.data(), job->input.tensor.byte_size());
    to += job->input.tensor.byte_size();
  }
  for (const Tensor& output : model(std::span(&batch, 1))) {
    shape = output.shape();
    if (shape.empty() || shape[0] != std::ssize(photos)) throw Error("an output has no batch axis");
    shape[0] = 1;
    for (const auto* from = static_cast<const std::byte*>(output.data()); Job * job : photos) {
      Tensor& part = job->outputs.emplace_back(output.dtype(), shape);
      std::copy_n(from, part.byte_size(), static_cast<std::byte*>(part.data()));
      from += part.byte_size();
    }
  }
}

void report(const Job& job, const Result& result, bool json) {
  const std::string& path = job.source->path;
  if (!job.input.note.empty()) complain(path + ": note: " + job.input.note);
  if (!result.note.empty()) complain(path + ": note: " + result.note);
  if (job.error.empty()) return json ? print_json(result) : print_text(result);
  complain(path + ": " + job.error);
  if (json) print_json_error(path, job.error);
}

}  // namespace

bool run(const RunArguments& options) {
  const Model model = Model::load(options.model.path, options.model.load);
  if (model.inputs().size() != 1) {
    throw InputError(options.model.path.string() + ": `dwell run` feeds one input, but the " +
                     "model has " + std::to_string(model.inputs().size()));
  }
  Answers answers(options, model);
  const std::vector<Source> sources = list_sources(options.inputs);
  for (const Source& source : sources) answers.protect(source.path);
  const size_t batch = batch_size(options, model, sources.size());

  const auto read = [&](size_t index) {
    Job job{.source = &sources[index], .error = sources[index].error};
    attempt(job.error, [&] {
      try {
        job.input = read_input(job.source->path, model, 0, options.pixels);
      } catch (const NormalizationError&) {
        job.ends_run = true;
        throw;
      }
    });
    if (options.draw.empty()) job.input.photo.reset();
    return job;
  };
  const int readers = cpu_threads(options.model.load);
  ReadAhead<Job> ahead(sources.size(), batch + readers, readers, read);

  Progress progress(sources.size());
  bool all_good = true;
  for (size_t first = 0; first < sources.size(); first += batch) {
    std::vector<Job> jobs(std::min(batch, sources.size() - first));
    for (Job& job : jobs) job = ahead.next().get();
    // If the batch fails, running each photo alone shows which is to blame.
    std::string ignored;
    attempt(ignored, [&] { run_together(model, jobs); });
    for (Job& job : jobs) {
      Result result;
      attempt(job.error, [&] {
        if (job.outputs.size() != model.outputs().size()) {
          job.outputs = model(std::span(&job.input.tensor, 1));
        }
        result = answers.interpret(job.source->path, std::move(job.input.photo), job.input.framing,
                                   job.outputs);
      });
      all_good = all_good && job.error.empty();
      progress.erase();
      report(job, result, options.model.json);
      if (job.ends_run) return false;
      progress.advance();
    }
  }
  return all_good;
}

}  // namespace dwell::cli
