// What a `Model` is. Loading does all that needs no input size: it starts the device, reads the
// file, runs the passes and cuts the graph into regions. Each region is planned for the shapes that
// reach it, on first use.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/limits.h"
#include "base/out_of_memory.h"
#include "formats/kept_files.h"
#include "runtime/output_pool.h"
#include "runtime/plan_cache.h"
#include "runtime/signature.h"

namespace dwell {

/// A region, or a part of its batch, that has run or is about to.
struct RegionVisit {
  const Region& region;
  /// Null if the region is unplanned, or its sizes are not known yet.
  std::shared_ptr<const CompiledPlan> compiled;
  BatchPart part;
  // Only in a run.
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  /// For each step, or for the unplanned node.
  std::span<const double> seconds;
};
using RegionVisitor = std::function<void(const RegionVisit&)>;

/// Whether a model can give its files again, for a pickle or a view of the graph as read.
enum class Files : uint8_t { dropped, kept };

class CompiledModel {
 public:
  static Model load(const std::filesystem::path& path, const LoadOptions& options, Files files);
  static Model load(ModelFile file, const LoadOptions& options, Files files);
  static const CompiledModel& of(const Model& model) { return *model.compiled_; }

  /// Takes the memory limit that is in force.
  CompiledModel(Backend backend, ModelFile file, const LoadOptions& options, Files files);

  const Metadata& metadata() const { return metadata_; }
  const Signature& signature() const { return signature_; }
  const Backend& backend() const { return backend_; }
  const RegionSequence& regions() const { return regions_; }
  /// Only if they were kept.
  ModelFile files() const { return files_.value().read(); }

  /// Holds `work` to the memory limit, and makes running out of memory an `Error`.
  template <class Work>
  auto within_limits(Work work) const {
    return report_out_of_memory([&] {
      const MemoryLimit scope(memory_limit_);
      return work();
    });
  }

  /// Beside a GPU, the regions without a layer run on the CPU. They are small, and their sizes
  /// change too often to compile kernels for them.
  const Backend& backend_for(const Region& region) const;
  std::shared_ptr<const CompiledPlan> plan_for(const PlanKey& key) const {
    return plans_.get(key, backend_for(key.region));
  }
  /// How a region works through these inputs. Most have one part.
  std::array<BatchPart, 3> parts_of(const Region& region, std::span<const Tensor> inputs) const;
  PlanCache& plans() const { return plans_; }
  OutputPool& output_pool() const { return output_pool_; }

 private:
  void adopt_weights(RegionSequence& sequence) const;

  int64_t memory_limit_;
  Backend backend_;
  std::optional<Backend> host_;
  Metadata metadata_;
  Signature signature_;
  std::optional<KeptFiles> files_;
  RegionSequence regions_;
  mutable OutputPool output_pool_;
  mutable PlanCache plans_;
};

}  // namespace dwell
