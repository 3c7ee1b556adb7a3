// What the formats' conditionals and loops share: a reader only says how to read a body.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "formats/builder.h"
#include "ops/control/loop.h"

namespace dwell {

/// Limits how deep bodies and calls nest, and so the stack that reading takes.
inline constexpr int kDeepestNesting = 64;

/// Bounds what nested bodies and calls make. A few that each use the next twice would otherwise
/// fill the memory.
class NestingBudget {
 public:
  /// Counts one reading of a body. The model's own graph has depth 0.
  void count(int depth, size_t nodes);

 private:
  size_t nodes_ = 0;
};

/// The graph that a body's nodes go into, while they are read.
class Subgraph {
 public:
  /// Without a list to note captured values in, `graph` is the one around the body.
  Subgraph(Graph& graph, std::vector<Value*>* captured) : graph_(graph), captured_(captured) {}

  Graph& graph() const { return graph_; }
  /// The body's own value for one of the graph around it.
  Value* capture(Value* outer);

 private:
  Graph& graph_;
  std::vector<Value*>* captured_;
  std::unordered_map<const Value*, Value*> twins_;
};

/// Adds the nodes for a condition that holds or not, and returns their results.
using ReadBranch = std::function<std::vector<Value*>(bool holds, Subgraph& body)>;

/// Under a constant condition only the body that it takes is read, into the builder's own graph.
std::vector<Value*> add_branch(const Builder& builder, Value* condition, const ReadBranch& read);

struct LoopStart {
  /// Null for no limit.
  Value* most_turns = nullptr;
  /// Null for true.
  Value* condition = nullptr;
  std::vector<Value*> carried;
  /// Which of `carried` each turn hands on unchanged, so that a constant stays one. May be short.
  std::vector<bool> is_invariant;
};

struct LoopTurn {
  struct Part {
    Value* value = nullptr;
    Loop::Join join;
  };

  /// Null for true.
  Value* condition = nullptr;
  std::vector<Value*> carried;
  /// Results that no turn reads. Without a turn they are zeros.
  std::vector<Value*> last;
  std::vector<Part> parts;
};

/// Adds the nodes of one turn, whose number is an int64 scalar. It may be called again, with fewer
/// fixed sizes in `carried`, when a turn turns out to change them.
using ReadTurn =
    std::function<LoopTurn(Subgraph& body, Value* turn, const std::vector<Value*>& carried)>;

/// Returns the carried values, the last ones and the joined parts.
std::vector<Value*> add_loop(const Builder& builder, const LoopStart& start, const ReadTurn& read);

}  // namespace dwell
