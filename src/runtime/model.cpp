// Loading does all that needs no input size: it starts the device, reads the file and runs the
// passes. The rest is planned per set of input shapes, on first use, and cached.
#include "dwell/model.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/limits.h"
#include "base/out_of_memory.h"
#include "formats/read.h"
#include "passes/passes.h"
#include "plan/block_pool.h"
#include "platform/cgroup.h"
#include "runtime/engine.h"
#include "runtime/host_tail.h"
#include "runtime/loaded_model.h"
#include "runtime/runner_cache.h"
#include "runtime/signature.h"

namespace dwell {
namespace {

// This bounds the memory of a model whose input sizes keep changing.
constexpr size_t kCachedPlans = 8;

int64_t memory_limit_of(const LoadOptions& options) {
  require<InputError>(options.memory_limit >= 0, "the memory limit must not be negative, but is ",
                      options.memory_limit);
  return options.memory_limit > 0 ? options.memory_limit
                                  : default_memory_limit(cgroup_memory_limit());
}

/// Holds `work` to the limit, and makes running out of memory an `Error`.
template <class Work>
auto guard_memory(int64_t limit, Work work) {
  return report_out_of_memory([&] {
    const MemoryLimit scope(limit);
    return work();
  });
}

Graph read_graph(const ModelFile& file, const LoadOptions& options, bool optimize,
                 Metadata& metadata) {
  Graph graph = read_model(file, metadata);
  run_passes(
      graph,
      {.outputs = options.outputs, .optimize = optimize, .dump_folder = options.dump_passes});
  return graph;
}

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

}  // namespace

class Model::Impl {
 public:
  Impl(std::unique_ptr<Engine> engine, const ModelFile& file, const LoadOptions& options,
       int64_t limit)
      : memory_limit(limit),
        graph_(read_graph(file, options, engine->optimizes(), metadata_)),
        signature_(graph_),
        engine_(with_host_tail(std::move(engine), graph_)),
        runners_(*engine_, graph_, kCachedPlans) {
    // So that whatever can go wrong does so at load.
    if (signature_.is_static()) runner_for({});
  }

  const Signature& signature() const { return signature_; }
  const Metadata& metadata() const { return metadata_; }

  std::shared_ptr<const Runner> runner_for(const std::map<std::string, Shape>& shapes) {
    return runners_.get(signature_.shapes_in_order(shapes));
  }

  std::shared_ptr<const Runner> runner_on(std::span<const Tensor> inputs) {
    signature_.check(inputs);
    for (size_t index = 0; index < inputs.size(); ++index) {
      const int place = inputs[index].cuda_index();
      require<InputError>(place < 0 || place == engine_->cuda_index(), "input '",
                          signature_.inputs()[index].name, "' is on cuda:", place,
                          ", but the model is not");
    }
    return runners_.get(inputs);
  }

  const int64_t memory_limit;

 private:
  Metadata metadata_;
  Graph graph_;
  Signature signature_;
  std::unique_ptr<Engine> engine_;
  RunnerCache runners_;
};

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

LoadedModel LoadedModel::from(const std::filesystem::path& path, const LoadOptions& options) {
  return report_out_of_memory([&] {
    std::unique_ptr<Engine> engine = open_engine(options);
    try {
      const int64_t limit = memory_limit_of(options);
      return guard_memory(limit, [&] {
        ModelFile file = open_model(path);
        auto impl = std::make_shared<Model::Impl>(std::move(engine), file, options, limit);
        return LoadedModel{Model(std::move(impl)), std::move(file)};
      });
    } catch (const Error&) {
      rethrow_in(path.string());
    }
  });
}

LoadedModel LoadedModel::from(ModelFile file, const LoadOptions& options) {
  const int64_t limit = report_out_of_memory([&] { return memory_limit_of(options); });
  auto impl = guard_memory(limit, [&] {
    return std::make_shared<Model::Impl>(open_engine(options), file, options, limit);
  });
  return {Model(std::move(impl)), std::move(file)};
}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  return LoadedModel::from(path, options).model;
}

Model Model::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  return report_out_of_memory([&] {
    ModelFile file{.bytes = Tensor::borrow(DType::u8, {std::ssize(bytes)}, bytes.data())};
    return LoadedModel::from(std::move(file), options).model;
  });
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->signature().inputs(); }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->signature().outputs(); }
const Metadata& Model::metadata() const { return impl_->metadata(); }

std::map<std::string, Tensor> Model::run(const std::map<std::string, Tensor>& inputs) const {
  return report_out_of_memory([&] {
    std::vector<Tensor> results = (*this)(impl_->signature().in_order(inputs));
    std::map<std::string, Tensor> named;
    for (size_t index = 0; index < results.size(); ++index) {
      named.emplace(outputs()[index].name, std::move(results[index]));
    }
    return named;
  });
}

std::vector<Tensor> Model::operator()(std::span<const Tensor> inputs) const {
  return guard_memory(impl_->memory_limit, [&] {
    std::vector<Tensor> outputs = impl_->runner_on(inputs)->run(inputs, {});
    BlockPool::free_expired();
    return outputs;
  });
}

Explanation Model::explain(const std::map<std::string, Shape>& shapes) const {
  return guard_memory(impl_->memory_limit, [&] { return impl_->runner_for(shapes)->explain(); });
}

Explanation Model::profile(std::span<const Tensor> inputs, int runs) const {
  return guard_memory(impl_->memory_limit, [&] {
    require<InputError>(runs > 0, "a profile needs at least one run, but got ", runs);
    const std::shared_ptr<const Runner> runner = impl_->runner_on(inputs);
    Explanation explanation = runner->explain();
    const size_t steps = explanation.steps.size();
    std::vector<double> seconds(steps);
    std::vector<std::vector<double>> samples(steps);
    runner->run(inputs, {});  // Warms the caches, and maps the arena.
    for (int run = 0; run < runs; ++run) {
      runner->run(inputs, seconds);
      for (size_t step = 0; step < steps; ++step) samples[step].push_back(seconds[step]);
    }
    for (size_t step = 0; step < steps; ++step) {
      explanation.steps[step].milliseconds = 1e3 * median(std::move(samples[step]));
    }
    return explanation;
  });
}

}  // namespace dwell
