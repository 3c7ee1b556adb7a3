#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "dwell/metadata.h"
#include "dwell/tensor.h"

namespace dwell {

struct LoadOptions {
  /// "cpu", "reference", "opencl[:N]" or "cuda[:N]".
  std::string device = "cpu";
  /// 0 takes DWELL_THREADS, or else every core that the process may use.
  int threads = 0;
  /// "f32", "f16" (GPU) or "bf16" (CPU). Layers in 8 bits stay in 8 bits.
  std::string precision = "f32";
  /// Any tensor names of the file. Empty means the file's outputs.
  std::vector<std::string> outputs;
  /// A folder that receives the graph after each pass, as text and Graphviz files.
  std::filesystem::path dump_passes;
  /// The bytes of tensors, weights and arenas that loading, or any one run, may allocate. 0 takes
  /// 8 GiB, or three quarters of the cgroup's limit if that is less.
  int64_t memory_limit = 0;
};

/// A size, or the name of a free dimension.
using Dimension = std::variant<int64_t, std::string>;

struct TensorInfo {
  std::string name;
  std::vector<Dimension> shape;
  DType dtype = DType::f32;
  std::optional<Quantization> quantization;
};

struct StepInfo {
  std::string kernel;
  /// "f32", "f16", "bf16" or "int8", or the element type of a step that works on indices.
  std::string precision;
  std::string layout;
  /// The file's nodes that the step covers.
  std::vector<std::string> nodes;
  /// Why the step runs in float in a quantized model, or on a reference kernel.
  std::string note;
  Shape output_shape;
  int64_t multiply_adds = 0;
  /// Activations and weights that the step reads and writes.
  int64_t bytes = 0;
  /// The median time. Only `Model::profile` measures it.
  double milliseconds = 0;
};

struct Explanation {
  std::string device;
  std::string isa;
  int threads = 1;
  int64_t arena_bytes = 0;
  /// The largest set of tensors that are live at once: the least that an arena could be.
  int64_t live_bytes = 0;
  /// Packed weights that the steps read.
  int64_t weight_bytes = 0;
  std::vector<StepInfo> steps;
};

struct DeviceInfo {
  std::string name;
  std::string description;
};

/// A loaded network. Copies share it, and any number of threads may run it at once.
class Model {
 public:
  static Model load(const std::filesystem::path& path, const LoadOptions& options = {});
  static Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const Metadata& metadata() const;

  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// Takes and returns tensors in the order of `inputs()` and `outputs()`.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs) const;

  /// The plan for inputs of these shapes. Inputs without a free dimension may be left out.
  Explanation explain(const std::map<std::string, Shape>& shapes = {}) const;
  /// The plan for these inputs, with each step timed over `runs` runs.
  Explanation profile(std::span<const Tensor> inputs, int runs) const;

 private:
  friend struct LoadedModel;
  class Impl;
  explicit Model(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

/// The devices that can start on this machine.
std::vector<DeviceInfo> devices();

}  // namespace dwell
