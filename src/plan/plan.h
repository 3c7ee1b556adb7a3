// A plan is plain data: the steps that run a graph on inputs of one shape, and where each tensor
// lies. A device turns it into something that runs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/descriptor.h"
#include "graph/graph.h"
#include "plan/kernel.h"

namespace dwell {

struct Buffer {
  enum class Home : uint8_t {
    arena,
    input,
    output,
    constant,
    fused,  ///< lives inside one fused step, and is never whole in memory
  };

  Home home = Home::arena;
  int64_t bytes = 0;
  /// The byte offset in the arena, or the index among the graph's inputs or outputs.
  int64_t place = 0;
  std::optional<Tensor> constant;
};

/// One kernel on one node. A reorder or any other copy is a call on an identity Reshape.
struct Call {
  const Kernel* kernel = nullptr;
  const Node* node = nullptr;
  Layout layout = Layout::planar;
  /// These follow the node's inputs and outputs.
  std::vector<Descriptor> inputs;
  std::vector<Descriptor> outputs;
};

/// Calls that run as one. Only a device's fusion puts several in a step.
struct Step {
  std::vector<Call> calls;
};

/// The inputs and the outputs of each call in turn.
template <class Visitor>
void for_each_tensor(const Step& step, Visitor visit) {
  for (const Call& call : step.calls) {
    for (const Descriptor& tensor : call.inputs) visit(tensor);
    for (const Descriptor& tensor : call.outputs) visit(tensor);
  }
}

struct Plan {
  /// Has static shapes, and owns the nodes that calls point to.
  Graph graph;
  Precision precision = Precision::f32;
  /// The size of the team that it is made for. Results do not depend on it.
  int threads = 1;
  /// Whether the model leaves more than the batch open.
  bool has_free_sizes = false;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int64_t arena_bytes = 0;
  /// The largest set of arena buffers that are live at once.
  int64_t live_bytes = 0;
};

}  // namespace dwell
