#pragma once

#include <set>
#include <span>
#include <string>

#include "commands/commands.h"
#include "data/image.h"
#include "report/report.h"
#include "vision/task/decoding.h"

namespace dwell::cli {

/// One image's or array's run.
struct Outcome {
  std::filesystem::path input;
  /// Counted from 0, if the input is a video.
  std::optional<int64_t> frame;
  std::vector<Tensor> outputs;
  /// Unless the input is no image.
  std::optional<Framing> framing;
  /// Only if it is to be drawn on.
  std::optional<Image> photo;
  bool is_array = false;
};

/// What `dwell run` reports of a model's outputs, and the files that it writes.
class Answers {
 public:
  /// The options and the recipe must outlive it.
  Answers(const RunArguments& options, const Model& model, const vision::Recipe& recipe);

  /// No answer will be saved over this file.
  void protect(const std::filesystem::path& input);
  Result interpret(Outcome outcome);

 private:
  Answer decode(const Outcome& outcome, std::string& note);
  void save(const std::filesystem::path& path, std::string_view bytes) const;
  std::string stem_for(const Outcome& outcome);

  const RunArguments& options_;
  Model model_;
  vision::Decoding decoding_;
  bool has_asked_for_decoder_ = false;
  bool has_noted_doubt_ = false;
  /// Their real paths.
  std::set<std::string> inputs_;
  std::set<std::string> stems_;
  /// That of the latest file or video.
  std::string stem_;
};

}  // namespace dwell::cli
