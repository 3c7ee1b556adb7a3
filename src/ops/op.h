#pragma once

#include "graph/graph.h"

/// Declares what every operator defines in its source file.
#define DWELL_OPERATOR(Name)                               \
  std::string_view name() const override { return #Name; } \
  std::string describe() const override;                   \
  void infer(const Node& node) const override;             \
  std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs) const override
