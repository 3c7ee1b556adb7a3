#pragma once

#include <set>
#include <span>
#include <string>

#include "commands/commands.h"
#include "commands/input.h"
#include "data/labels.h"
#include "report/report.h"

namespace dwell::cli {

/// What `dwell run` makes of a model's outputs, and the files that it writes.
class Answers {
 public:
  /// Both must outlive it.
  Answers(const RunArguments& options, const Model& model);

  /// No answer will be saved over this file.
  void protect(const std::filesystem::path& input);
  Result interpret(const std::filesystem::path& input, std::optional<Image> photo,
                   const std::optional<Framing>& framing, std::span<const Tensor> outputs);

 private:
  std::vector<ClassScore> top_classes(const std::vector<double>& scores) const;
  void save(const std::filesystem::path& path, std::string_view bytes) const;
  std::string unused_stem(const std::filesystem::path& input);

  const RunArguments& options_;
  const Model& model_;
  Labels labels_;
  /// Their real paths.
  std::set<std::string> inputs_;
  std::set<std::string> stems_;
};

}  // namespace dwell::cli
