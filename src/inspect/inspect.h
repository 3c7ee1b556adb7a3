// The choices behind a plan, for `dwell explain --html`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dwell/model.h"

namespace dwell {

/// An input or a node of the file.
struct FileNode {
  std::string name;
  std::string operation;
  std::string attributes;
  std::string result;
  /// The earlier entries that it reads.
  std::vector<size_t> inputs;
};

/// Kernels that were turned down for one reason.
struct Rejection {
  std::string reason;
  std::vector<std::string> kernels;
};

struct CallDetail {
  std::string kernel;
  std::string operation;
  std::string layout;
  Shape output_shape;
  /// Whether its result never leaves the step.
  bool is_hidden = false;
  std::vector<Rejection> rejections;
};

struct StepDetail {
  std::vector<CallDetail> calls;
  /// Why the step is not fused with the first that reads its result. Empty if none does.
  std::string why_apart;
};

/// A tensor's stay in the arena.
struct ArenaBlock {
  size_t first_step = 0;
  size_t last_step = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Inspection {
  std::vector<FileNode> nodes;
  /// These follow the steps of `Model::profile`. The reference device has none.
  std::vector<StepDetail> steps;
  std::vector<ArenaBlock> arena;
};

/// For a model that has kept its files. It runs once on the inputs.
Inspection inspect(const Model& model, std::span<const Tensor> inputs);

}  // namespace dwell
