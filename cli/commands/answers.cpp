#include "commands/answers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/files.h"
#include "data/npy.h"
#include "dwell/error.h"
#include "inspect/real_values.h"
#include "report/draw.h"
#include "report/terminal.h"
#include "system/system.h"

namespace dwell::cli {
namespace {

namespace fs = std::filesystem;

/// An output that is all NaN is an error. Some NaN gets a note, as classes and boxes would hide it.
OutputSummary summarize(const Tensor& tensor, const TensorInfo& info, std::string& note) {
  OutputSummary summary{.name = info.name, .dtype = tensor.dtype(), .shape = tensor.shape()};
  size_t nans = 0;
  for (const double value : real_values(tensor, info.quantization)) {
    summary.min = std::fmin(summary.min, value);
    summary.max = std::fmax(summary.max, value);
    summary.mean += value;
    nans += std::isnan(value) ? 1 : 0;
  }
  summary.mean /= static_cast<double>(tensor.size());
  if (nans == 0) return summary;
  const std::string what = "output '" + printable(info.name) + "'";
  if (nans == tensor.size()) throw InputError(what + " is all NaN");
  add_note(note, what + " has " + counted(nans, "NaN"));
  return summary;
}

bool is_decoded(const Answer& answer) {
  return !answer.top.empty() || answer.boxes || answer.class_map || answer.embedding;
}

}  // namespace

Answers::Answers(const RunArguments& options, const Model& model, const vision::Recipe& recipe)
    : options_(options), model_(model), decoding_(model, recipe) {
  if (recipe.is_named) naming(options.model.path, [&] { decoding_.check_shapes(); });
  if (!options.out.empty()) fs::create_directories(options.out);
  if (!options.draw.empty()) fs::create_directories(options.draw);
}

void Answers::protect(const fs::path& input) {
  if (options_.out.empty() && options_.draw.empty()) return;
  std::error_code missing;
  inputs_.insert(real_path(input, missing).string());
}

Result Answers::interpret(Outcome outcome) {
  Result result{.input = outcome.input, .frame = outcome.frame};
  const std::vector<Tensor>& outputs = outcome.outputs;
  const auto summarize_all = [&] {
    for (size_t index = 0; index < outputs.size(); ++index) {
      result.outputs.push_back(summarize(outputs[index], model_.outputs()[index], result.note));
    }
  };
  // A summary takes longer than decoding does, so video goes without where it can.
  if (!outcome.frame) summarize_all();
  result.answer = decode(outcome, result.note);
  if (outcome.frame && (!is_decoded(result.answer) || !options_.out.empty())) summarize_all();
  if (options_.out.empty() && options_.draw.empty()) return result;

  const std::string stem = stem_for(outcome);
  if (!options_.draw.empty()) {
    if (!outcome.photo) throw InputError("--draw needs a photo, not an array");
    if (!result.answer.boxes && !result.answer.class_map) {
      throw InputError(
          "--draw finds no boxes, mask or class map that it is sure of among the model's outputs; "
          "say what they are with --decoder, or name the classes of a map with --labels" +
          (result.note.empty() ? "" : "\n" + result.note));
    }
    draw(*outcome.photo, result.answer);
    result.picture = options_.draw / utf8_path(stem + ".drawn.png");
    save(result.picture, encode_png(*outcome.photo));
  }
  // Outputs go by number, because a name from the model could lead out of the folder.
  for (size_t index = 0; index < outputs.size() && !options_.out.empty(); ++index) {
    result.outputs[index].file =
        options_.out / utf8_path(stem + "." + std::to_string(index) + ".npy");
    save(result.outputs[index].file, encode_npy(outputs[index]));
  }
  return result;
}

Answer Answers::decode(const Outcome& outcome, std::string& note) {
  const bool is_framed =
      outcome.framing &&
      (!outcome.is_array || decoding_.needs_framing(outcome.outputs, *outcome.framing));
  try {
    std::string_view doubt;
    Answer answer =
        decoding_.decode(outcome.outputs, is_framed ? &*outcome.framing : nullptr, &doubt);
    if (!doubt.empty() && !std::exchange(has_noted_doubt_, true)) {
      add_note(note, std::string(doubt) + ". Say which with --labels or --decoder");
    }
    return answer;
  } catch (const vision::DecoderNeeded& doubt) {
    if (!doubt.is_likely_decodable) return {};
    const std::string request = doubt.what() + std::string(". Name one with --decoder");
    const TaskOptions& task = options_.task;
    // These flags ask for an answer, and a summary is none.
    if (task.score || task.overlap) throw InputError(request);
    if (!std::exchange(has_asked_for_decoder_, true)) add_note(note, request);
    return {};
  }
}

void Answers::save(const fs::path& path, std::string_view bytes) const {
  std::error_code missing;
  if (const fs::path real = real_path(path, missing); !missing && inputs_.contains(real.string())) {
    throw InputError(path.string() + " is an input, and would be overwritten");
  }
  replace_file(path, bytes);
}

std::string Answers::stem_for(const Outcome& outcome) {
  if (outcome.frame.value_or(0) == 0) {
    const std::string name = outcome.input == "-" ? "frame" : outcome.input.stem().string();
    stem_ = name;
    for (int copy = 2; !stems_.insert(comparable_name(stem_)).second; ++copy)
      stem_ = name + "-" + std::to_string(copy);
  }
  if (!outcome.frame) return stem_;
  constexpr size_t kDigits = 6;
  const std::string number = std::to_string(*outcome.frame);
  return stem_ + "." + std::string(kDigits - std::min(number.size(), kDigits), '0') + number;
}

}  // namespace dwell::cli
