#include <algorithm>
#include <iomanip>
#include <system_error>
#include <utility>

#include "base/errors.h"
#include "graph/print.h"
#include "graph/verify.h"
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

  void dump(const Graph& graph, std::string_view name) {
    if (folder_.empty()) return;
    const std::string stem = text(std::setfill('0'), std::setw(2), count_++, '-', name);
    write(folder_ / (stem + ".txt"), to_text(graph));
    write(folder_ / (stem + ".dot"), to_graphviz(graph));
  }

 private:
  static void write(const std::filesystem::path& path, const std::string& contents) {
    require<InputError>(replace_file(path, contents), "cannot write ", path.string());
  }

  std::filesystem::path folder_;
  int count_ = 0;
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

}  // namespace

void run_passes(Graph& graph, const PassOptions& options) {
  Dumper dumper(options.dump_folder);
  dumper.dump(graph, "read");

  passes::trim(graph, options.outputs);
  verify(graph);
  dumper.dump(graph, "trim");

  const bool quantized = is_quantized(graph);
  passes::Wiring wiring(graph);
  for (const passes::Pass& pass : passes::pass_list()) {
    if (pass.purpose == passes::Purpose::integer_form ? !quantized : !options.optimize) continue;
    run_pass(graph, pass, wiring);
    dumper.dump(graph, pass.name);
  }
}

}  // namespace dwell
