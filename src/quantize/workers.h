#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "dwell/quantize.h"
#include "inspect/queries.h"
#include "platform/thread_pool.h"

namespace dwell::quantizer {

/// A sample's inputs, in the model's order.
using Feed = std::vector<Tensor>;

/// Runs work in which only one file or sample can be at fault, and names that in its errors.
template <class Work>
auto blame(const std::string& culprit, const Work& work) try {
  return work();
} catch (const Error&) {
  rethrow_in(culprit);
}

/// Does the work as the options ask. Each model runs on one thread and the threads take whole runs
/// or layers, so that no bit of the result depends on their number.
class Workers {
 public:
  explicit Workers(const QuantizeOptions& options)
      : options_(options), threads_(cpu_threads({.threads = options.threads})) {}

  LoadOptions load_options(std::vector<std::string> outputs = {}) const {
    return {.threads = 1, .outputs = std::move(outputs), .memory_limit = options_.memory_limit};
  }
  Model load(std::string_view file, std::vector<std::string> outputs = {}) const {
    return Model::load(std::as_bytes(std::span(file)), load_options(std::move(outputs)));
  }

  /// Calls `work(index)` for each index, and throws what the first that failed threw.
  template <class Work>
  void for_each(size_t count, const Work& work) const {
    std::vector<std::exception_ptr> failures(count);
    Team(threads_).for_each(static_cast<int64_t>(count), [&](int64_t index, int /*member*/) {
      try {
        work(static_cast<size_t>(index));
      } catch (...) {
        failures[index] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  void report(QuantizeProgress::Stage stage, int64_t done, int64_t total) const {
    if (options_.on_progress) options_.on_progress({stage, done, total});
  }

 private:
  const QuantizeOptions& options_;
  int threads_;
};

}  // namespace dwell::quantizer
