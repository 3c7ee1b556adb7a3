// Planning turns a graph into steps for inputs of one shape, in stages:
//   layouts  picks a kernel and a layout for each node, and decides which nodes are views
//   chains   puts each node that the device could fuse right behind its producer
//   places   gives each stored tensor its memory, inside a Concat's result or an output if it can
//   steps    lists the calls, with a copy wherever a tensor does not lie as its reader needs
//   (the device fuses neighbouring steps)
//   order    runs a step early if that frees memory
//   arena    lets buffers that are never live together share memory
// The first three only try to save time. The fourth makes a correct plan from whatever they chose.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "plan/device.h"
#include "plan/plan.h"

namespace dwell {

struct PlanOptions {
  Precision precision = Precision::f32;
  /// Kernels whose names start with this are taken wherever they accept.
  std::string force_kernel;
  /// Taken wherever a kernel accepts it.
  std::optional<Layout> force_layout;
  bool fuse = true;
};

/// What one plan of a graph is made for.
struct PlanInputs {
  std::span<const Shape> shapes;
  /// The elements of the graph's last inputs, which have no entry in `shapes`.
  std::span<const Tensor> fixed;
  int threads = 1;
};

Plan make_plan(const Graph& graph, const PlanInputs& inputs, const Device& device,
               const PlanOptions& options = {});

}  // namespace dwell
