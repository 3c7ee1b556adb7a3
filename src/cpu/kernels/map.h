// A map makes each output element from the same element of its operands, which broadcast. Its
// routine sees only panels. The stage and the task here cut tensors into panels with the longest
// runs that they can, so a family of maps gets every layout and rank for one routine.
#pragma once

#include <memory>
#include <vector>

#include "cpu/kernels/copy.h"
#include "cpu/stage.h"

namespace dwell::cpu {

/// One operand of a panel.
struct Stream {
  const std::byte* data = nullptr;
  /// The bytes from one run to the next.
  int64_t pitch = 0;
  /// The bytes from one element to the next: their size, or 0.
  int64_t step = 0;
};

/// Evenly spaced runs of adjacent output elements. An operand may be the output itself.
struct Panel {
  const Stream* operands = nullptr;
  std::byte* output = nullptr;
  int64_t output_pitch = 0;
  int64_t runs = 0;
  int64_t length = 0;
};

class Map {
 public:
  struct Operand {
    static constexpr int kOutput = -1;

    /// Which of the call's inputs it is, or `kOutput`.
    int input = 0;
    /// Channels past its own read as 0. Only for a stage.
    bool zero_extended = false;
  };

  virtual ~Map() = default;
  virtual void apply(const Panel& panel) const = 0;

  std::vector<Operand> operands;
};

/// Maps that share a routine, on one target.
class MapFamily {
 public:
  virtual ~MapFamily() = default;
  virtual std::optional<std::string> refusal(const Node& node) const = 0;
  /// Estimated cycles for this many elements in one run.
  virtual double cost(const Node& node, int64_t elements) const = 0;
  virtual std::unique_ptr<const Map> make_map(const Node& node) const = 0;
};

std::unique_ptr<Stage> make_map_stage(std::unique_ptr<const Map> map, const Call& call);

/// For any rank. Inputs are strided, and the output is dense and planar.
std::unique_ptr<Task> make_map_task(std::unique_ptr<const Map> map, const Call& call,
                                    const CopyRoutines& copy, int64_t tasks);

/// Adds a kernel that runs the family's maps as tasks.
void add_planar_map_kernel(KernelList& kernels, std::string name,
                           const std::shared_ptr<const MapFamily>& family,
                           const CopyRoutines& copy);

/// Adds the stage "NAME.target" for packed images, and the task "NAME_planar.target" for the rest.
void add_map_kernels(KernelList& kernels, const std::string& name, Target target,
                     const std::shared_ptr<const MapFamily>& family, const CopyRoutines& copy);

}  // namespace dwell::cpu
