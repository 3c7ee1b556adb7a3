#include "runtime/compiled_model.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "platform/pages.h"
#include "platform/process.h"
#include "runtime/preview.h"

namespace dwell {
namespace {

/// About a hundred plans of a small network.
constexpr int64_t kPlanCacheBytes = 32 << 20;
/// Loading a file of this size leaves several times as much in the heap.
constexpr size_t kFileBytesWorthATrim = 4 << 20;

int64_t memory_limit_of(const LoadOptions& options) {
  require<InputError>(options.memory_limit >= 0, "the memory limit must not be negative, but is ",
                      options.memory_limit);
  return options.memory_limit > 0 ? options.memory_limit : default_memory_limit(memory_quota());
}

/// 0 unless the inputs are a batch that could be cut. An empty array may claim any number of
/// images.
int64_t batch_of(std::span<const Tensor> inputs) {
  const int64_t batch = inputs[0].shape()[0];
  const auto has_batch = [&](const Tensor& input) {
    return input.size() > 0 && input.shape()[0] == batch;
  };
  return std::ranges::all_of(inputs, has_batch) ? batch : 0;
}

}  // namespace

Model CompiledModel::load(const std::filesystem::path& path, const LoadOptions& options,
                          Files files) {
  return report_out_of_memory([&] {
    Backend backend = open_backend(options);
    try {
      const MemoryLimit scope(memory_limit_of(options));
      return report_out_of_memory([&] {
        return Model(
            std::make_shared<CompiledModel>(std::move(backend), open_model(path), options, files));
      });
    } catch (const Error&) {
      rethrow_in(path.string());
    }
  });
}

Model CompiledModel::load(ModelFile file, const LoadOptions& options, Files files) {
  return report_out_of_memory([&] {
    const MemoryLimit scope(memory_limit_of(options));
    return Model(
        std::make_shared<CompiledModel>(open_backend(options), std::move(file), options, files));
  });
}

CompiledModel::CompiledModel(Backend backend, ModelFile file, const LoadOptions& options,
                             Files files)
    : memory_limit_(MemoryLimit::bytes()), backend_(std::move(backend)), plans_(kPlanCacheBytes) {
  size_t file_bytes = 0;
  {
    Graph graph = read_model(file, metadata_);
    file_bytes = total_bytes(file);
    if (files == Files::kept) files_.emplace(std::move(file));
    file = {};
    run_passes(graph, pass_options(options, backend_));
    signature_ = Signature(graph);
    regions_ = cut_into_regions(graph);
  }
  if (is_gpu(backend_) && !regions_.is_direct) host_ = open_backend({.threads = options.threads});
  adopt_weights(regions_);
  // So that whatever can go wrong does so at load.
  if (signature_.is_static())
    preview(*this, signature_.shapes_in_order({}), [](const RegionVisit&) {});
  if (file_bytes >= kFileBytesWorthATrim) trim_heap();
}

void CompiledModel::adopt_weights(RegionSequence& sequence) const {
  for (Region& region : sequence.regions) {
    backend_for(region).device->adopt_weights(region.graph);
    for (RegionSequence& body : region.bodies) adopt_weights(body);
  }
}

const Backend& CompiledModel::backend_for(const Region& region) const {
  return host_ && !region.has_layers ? *host_ : backend_;
}

std::array<BatchPart, 3> CompiledModel::parts_of(const Region& region,
                                                 std::span<const Tensor> inputs) const {
  const Device& device = *backend_for(region).device;
  const std::optional<int64_t> room = device.cached_arena_bytes();
  const int64_t batch = region.splits_by_image ? batch_of(inputs) : 0;
  if (batch > 1 && room) {
    return split_batch(batch, plan_for({region, inputs, 1})->plan, device.threads(), *room);
  }
  const int64_t rounds = batch > 1 ? device.rounds_for(inputs) : 1;
  const BatchPart all{.images = rounds > 1 ? batch / rounds : 0, .rounds = rounds};
  return {all, {.rounds = 0}, {.rounds = 0}};
}

}  // namespace dwell
