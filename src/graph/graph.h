// The graph that importers build, passes rewrite and plans read. Images are always [N, C, H, W]
// here; how they lie in memory is the planner's choice.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <vector>

#include "base/small_vector.h"
#include "dwell/tensor.h"
#include "graph/shape.h"

namespace dwell {

struct Node;
class ReleasableWeights;

struct Value {
  /// The tensor's name in the file. Empty for a value that Dwell made.
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  /// False while even the rank depends on the input sizes; `shape` is then empty.
  bool has_shape = true;
  /// What stored integers mean. Inference leaves it alone: whoever makes a value sets it.
  std::optional<Quantization> quantization;
  std::optional<Tensor> constant;
  /// If set, `constant` has no data, and `constant_elements` gives it. No pass meets such a value.
  std::shared_ptr<ReleasableWeights> releasable;
  /// Whether the constant was computed for one set of input shapes, and ends with their plan.
  bool is_specialized = false;
  /// The elements of a small integer tensor that is computed from shapes. Some may be free.
  std::optional<Shape> elements;

  Node* producer = nullptr;
  /// One entry per use, so a node that reads the value twice is listed twice, in no set order.
  SmallVector<Node*, 2> users;
  /// For each of `users`, which of its inputs this value is.
  SmallVector<size_t, 2> read_as;
  bool is_output = false;

  int rank() const { return static_cast<int>(shape.size()); }
  Tensor constant_elements() const;
  /// The one node that reads this value, if nothing else needs it.
  Node* only_user() const { return users.size() == 1 && !is_output ? users[0] : nullptr; }
};

/// What a node computes: attributes, a shape rule and a reference implementation. Immutable, so
/// that graphs share it.
class Op {
 public:
  virtual ~Op() = default;
  virtual std::string_view name() const = 0;
  /// The attributes as text, for dumps.
  virtual std::string describe() const { return {}; }
  virtual int output_count() const { return 1; }
  /// Whether the outputs' shapes depend on the elements of this input, and not just on its shape.
  virtual bool is_sized_by(size_t /*input*/) const { return false; }
  /// Whether even the elements of the inputs tell `infer` no sizes, so that only running does.
  virtual bool is_sized_by_running() const { return false; }
  /// Checks the inputs, and sets each output's type, shape and known elements.
  virtual void infer(const Node& node) const = 0;
  /// About how many multiply-adds the node takes. By default, one for each element of output 0.
  virtual double work(const Node& node) const;
  /// Computes the outputs with plain loops. Shapes are static and inferred, but for a size that
  /// only this finds out. `inputs` follows `node.inputs`, with an empty tensor for an absent one.
  virtual std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs) const = 0;
};

struct Node {
  std::shared_ptr<const Op> op;
  /// An absent optional input is null. Change them through `Graph`, which tracks users.
  std::vector<Value*> inputs;
  /// For each of `inputs`, where its `users` list this use, so that no edit has to search them.
  SmallVector<size_t, 4> listed_at;
  std::vector<Value*> outputs;
  /// Names of the file's nodes that this one stands for.
  std::vector<std::string> sources;
  /// Why the node stays in float in a quantized model, for `explain`.
  std::string note;
  /// Whether its floats must have the same bits on every instruction set, as in an 8-bit model.
  bool reproducible = false;

  /// The operator, if it is a `Kind`.
  template <class Kind>
  const Kind* as() const {
    if constexpr (std::is_final_v<Kind>) {
      // A `dynamic_cast` that fails compares the types' names, and planning asks all the time. No
      // operator leaves the library, so each has one `type_info`.
      const Op* const own = op.get();
      return own != nullptr && &typeid(*own) == &typeid(Kind) ? static_cast<const Kind*>(own)
                                                              : nullptr;
    } else {
      return dynamic_cast<const Kind*>(op.get());
    }
  }
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output() const { return outputs[0]; }
  /// "node 'conv1' (Conv)", for errors.
  std::string label() const;

 private:
  friend class Graph;
  std::list<Node>::iterator position_;
};

/// An output keeps its name when passes replace the value behind it.
struct Output {
  std::string name;
  Value* value = nullptr;
};

class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;
  /// A copy that shares operators and constant data.
  Graph clone() const;

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  /// In an order of execution.
  const std::list<Node>& nodes() const { return nodes_; }
  /// The nodes now present. Pointers stay valid until `sweep`, whatever a pass changes.
  std::vector<Node*> snapshot();
  /// The values that have a name in the file.
  std::unordered_map<std::string_view, Value*> by_name();
  /// Where `value` stands among the outputs.
  std::span<const size_t> output_indices(const Value* value) const;

  Value* add_input(std::string name, DType dtype, Shape shape);
  Value* add_constant(Tensor data, std::optional<Quantization> quantization = {});
  /// Adds a node ahead of `before`, or last, and infers its outputs.
  Node* add_node(std::shared_ptr<const Op> op, std::vector<Value*> inputs,
                 std::vector<std::string> sources = {}, Node* before = nullptr);
  /// `add_node` for an operator with one output, which it returns.
  template <class Kind>
  Value* add(Kind op, std::vector<Value*> inputs, std::vector<std::string> sources = {},
             Node* before = nullptr) {
    auto shared = std::make_shared<const Kind>(std::move(op));
    return add_node(std::move(shared), std::move(inputs), std::move(sources), before)->output();
  }

  /// Adds a node like `node` of another graph on other inputs, with its outputs as they are there.
  Node* add_twin(const Node& node, std::vector<Value*> inputs, Node* before = nullptr);
  /// Adds a constant or else an input like `value` of another graph.
  Value* add_twin(const Value& value);

  /// Orders the inputs anew. One that is left out must be unused, or have become a constant.
  void list_inputs(std::vector<Value*> inputs) { inputs_ = std::move(inputs); }
  void set_outputs(std::vector<Output> outputs);
  static void set_inputs(Node& node, std::vector<Value*> inputs);
  /// Adds absent inputs up to `index` if the node has fewer.
  static void set_input(Node& node, size_t index, Value* value);
  /// Makes every user of `from`, and every output, take `to` instead.
  void replace(Value* from, Value* to);
  /// Detaches a node whose outputs nothing uses, and then the producers that this leaves unused.
  /// A detached node has a null `op`.
  static void remove(Node& node);
  /// Frees detached nodes, and whatever no output depends on. Inputs stay.
  void sweep();
  /// Infers every node again, in order.
  void infer();
  static void infer(const Node& node);
  /// Moves a node behind all others. Its users must be moved after it.
  void move_to_end(Node& node);

  /// The file's names for free dimensions.
  std::map<int64_t, std::string> size_names;
  /// Whether it is the body of a node, whose users may depend on the last bits of its outputs.
  bool is_body = false;

 private:
  Node& insert(std::shared_ptr<const Op> op, std::vector<Value*> inputs, Node* before);

  std::list<Value> values_;
  std::list<Node> nodes_;
  std::vector<Value*> inputs_;
  std::vector<Output> outputs_;
  std::unordered_map<const Value*, std::vector<size_t>> output_indices_;
};

}  // namespace dwell
