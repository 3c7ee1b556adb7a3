#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "dwell/model.h"
#include "dwell/quantize.h"
#include "dwell/task.h"
#include "report/report.h"

namespace dwell::cli {

/// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ModelArguments {
  std::filesystem::path path;
  LoadOptions load;
  bool json = false;
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  bool is_recursive = false;
  /// Each is NAME=FILE.
  std::vector<std::string> fixed_inputs;
  TaskOptions task;
  std::filesystem::path labels;
  /// Of video. Empty if they are not given.
  std::string matrix;
  std::string range;
  std::filesystem::path out;
  std::filesystem::path draw;
};

struct BenchArguments {
  ModelArguments model;
  std::vector<std::string> shapes;
  bool profile = false;
};

struct ExplainArguments {
  ModelArguments model;
  std::vector<std::string> shapes;
  std::filesystem::path html;
};

struct CompareArguments {
  ModelArguments model;
  /// One per input of the model.
  std::vector<std::string> inputs;
  /// Only those of preprocessing.
  TaskOptions pixels;
  /// A device or a folder.
  std::string against = "reference";
  std::optional<double> tolerance;
};

struct QuantizeArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  bool is_recursive = false;
  /// Only those of preprocessing.
  TaskOptions pixels;
  QuantizeOptions bounds;
  std::filesystem::path out;
};

/// Reports a bad input and goes on to the next. Returns whether all were good.
bool run(const RunArguments& options);
/// The same in each call.
std::vector<Tensor> random_inputs(const Model& model, const std::map<std::string, Shape>& shapes);
/// Runs the model on those for about a second. The file and the time to load are left empty.
Benchmark time_model(const Model& model, const std::map<std::string, Shape>& shapes, bool profile);
void bench(const BenchArguments& options);
void explain(const ExplainArguments& options);
/// Returns whether all tensors agree.
bool compare(const CompareArguments& options);
void quantize(const QuantizeArguments& options);
void list_devices();

}  // namespace dwell::cli
