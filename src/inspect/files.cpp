#include "inspect/files.h"

#include <utility>

#include "runtime/compiled_model.h"

namespace dwell {

Model load_keeping_files(const std::filesystem::path& path, const LoadOptions& options) {
  return CompiledModel::load(path, options, Files::kept);
}

Model load_keeping_files(ModelFile file, const LoadOptions& options) {
  return CompiledModel::load(std::move(file), options, Files::kept);
}

ModelFile files_of(const Model& model) {
  return report_out_of_memory([&] { return CompiledModel::of(model).files(); });
}

Graph graph_as_read(const Model& model) {
  Metadata unused;
  Graph graph = read_model(files_of(model), unused);
  graph.sweep();
  return graph;
}

}  // namespace dwell
