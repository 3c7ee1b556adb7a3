#include <algorithm>
#include <iomanip>
#include <system_error>
#include <utility>

#include "base/errors.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "ops/control/control_flow.h"
#include "ops/math/quantize.h"
#include "passes/list.h"
#include "passes/passes.h"
#include "passes/wiring.h"
#include "platform/files.h"

namespace dwell {
namespace {

/// Writes numbered pictures of the graph, if it has a folder to write to.
class Dumper {
 public:
  explicit Dumper(std::filesystem::path folder) : folder_(std::move(folder)) {
    if (folder_.empty()) return;
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    require<InputError>(!error, "cannot create ", folder_.string(), ": ", error.message());
  }

  void dump(const Graph& graph, int number, std::string_view name) const {
    if (folder_.empty()) return;
    const std::string stem = text(std::setfill('0'), std::setw(2), number, '-', name);
    write(folder_ / (stem + ".txt"), to_text(graph));
    write(folder_ / (stem + ".dot"), to_graphviz(graph));
  }

 private:
  static void write(const std::filesystem::path& path, const std::string& contents) {
    require<InputError>(!replace_file(path, contents), "cannot write ", path.string());
  }

  std::filesystem::path folder_;
};

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.as<Quantize>() != nullptr || node.as<Dequantize>() != nullptr;
  });
}

/// What fails here is the fault of the pass, and not of the file.
void verify_result(const Graph& graph) {
  try {
    verify_structure(graph);
  } catch (const Error&) {
    rethrow_in("internal error");
  }
}

/// Most passes find nothing to do, and in a graph that outgrows the cache the checks after them
/// would take most of the load's time.
void run_pass(Graph& graph, const passes::Pass& pass, passes::Wiring& wiring) {
  try {
    pass.run(graph);
    if (wiring.matches(graph)) return;
    graph.sweep();
    graph.infer();
    verify_result(graph);
    wiring = passes::Wiring(graph);
  } catch (const Error&) {
    rethrow_in(text("pass ", pass.name));
  }
}

/// Gives the bodies the constants that the node would pass to them, so that they are weights there.
void bind_constants(Node& node, size_t captured, std::span<Graph> bodies) {
  const size_t first = node.inputs.size() - captured;
  const auto is_constant = [](const Value* value) { return value->constant.has_value(); };
  for (Graph& body : bodies) {
    std::vector<Value*> inputs = body.inputs();
    for (size_t index = first; Value * input : std::span(inputs).last(captured)) {
      const Value& given = *node.inputs[index++];
      if (!given.constant) continue;
      input->constant = given.constant;
      input->shape = given.shape;
      input->has_shape = true;
    }
    std::erase_if(inputs, is_constant);
    body.list_inputs(std::move(inputs));
    body.infer();
  }
  std::vector<Value*> inputs = node.inputs;
  inputs.erase(
      std::remove_if(inputs.begin() + static_cast<ptrdiff_t>(first), inputs.end(), is_constant),
      inputs.end());
  Graph::set_inputs(node, std::move(inputs));
}

void run_passes_on_bodies(Node& node, const PassOptions& options) {
  const std::shared_ptr<ControlFlow> op = node.as<ControlFlow>()->copy();
  std::vector<Graph> bodies;
  for (const auto& body : op->bodies) bodies.push_back(body->clone());
  bind_constants(node, op->captured_count(), bodies);
  for (size_t index = 0; Graph & body : bodies) {
    run_passes(body, {.optimize = options.optimize, .stop_after = options.stop_after});
    op->bodies[index++] = std::make_shared<const Graph>(std::move(body));
  }
  node.op = op;
}

}  // namespace

void run_passes(Graph& graph, const PassOptions& options) {
  const Dumper dumper(options.dump_folder);
  int number = 0;
  dumper.dump(graph, number++, "read");

  passes::trim(graph, options.outputs);
  verify(graph);
  dumper.dump(graph, number++, "trim");

  const bool quantized = is_quantized(graph);
  passes::Wiring wiring(graph);
  for (const passes::Phase& phase : passes::phases()) {
    const bool is_for_speed = phase.purpose == passes::Purpose::speed;
    if (is_for_speed ? !options.optimize : !quantized) continue;
    for (const passes::Pass& pass : phase.passes) {
      if (is_for_speed && number > options.stop_after.value_or(number)) break;
      run_pass(graph, pass, wiring);
      dumper.dump(graph, number++, text(phase.name, '-', pass.name));
    }
  }
  if (options.optimize) {
    passes::mark_exact_convs(graph);
    passes::mark_reproducible(graph);
  }

  bool has_bodies = false;
  for (Node* node : graph.snapshot()) {
    if (node->as<ControlFlow>() == nullptr) continue;
    has_bodies = true;
    try {
      run_passes_on_bodies(*node, options);
    } catch (const Error&) {
      rethrow_in(node->label());
    }
  }
  if (!has_bodies) return;
  graph.sweep();
  graph.infer();
}

}  // namespace dwell
