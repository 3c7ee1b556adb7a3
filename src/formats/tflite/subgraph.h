#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/control_flow.h"
#include "formats/tflite/operation.h"

namespace dwell::tflite {

/// The operators without a translator: the reader itself follows them into their subgraphs.
inline constexpr std::array<std::string_view, 2> kControlFlow = {"IF", "WHILE"};

class SubgraphReader {
 public:
  explicit SubgraphReader(const File& file) : file_(file) {}

  /// The first subgraph. `input_shapes`, by tensor, replace the file's.
  Graph read_model(const std::map<int64_t, Shape>& input_shapes);

 private:
  /// Where an operator stands.
  struct Caller {
    std::string name;
    int depth = 0;
  };

  void check_support(const schema::SubGraph& subgraph, const TensorTable& tensors) const;
  void add_operators(const schema::SubGraph& subgraph, TensorTable& tensors, Graph& graph,
                     int depth);
  /// Adds the operators of a subgraph on these inputs, and returns its outputs.
  std::vector<Value*> call(int64_t index, const Caller& caller, Graph& graph,
                           const std::vector<Value*>& inputs);
  std::vector<Value*> branch(Operation& op, const Caller& caller);
  std::vector<Value*> loop(Operation& op, const Caller& caller);

  const File& file_;
  NestingBudget budget_;
};

}  // namespace dwell::tflite
