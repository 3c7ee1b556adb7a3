#include "gpu/code/programs.h"

#include <algorithm>
#include <future>
#include <set>

#include "gpu/code/source.h"

namespace dwell::gpu {
namespace {

constexpr int kMostCompilers = 16;

}  // namespace

std::vector<Routine> Programs::build(std::span<const std::string> texts) {
  load_missing(texts);
  std::vector<Routine> routines;
  routines.reserve(texts.size());
  for (const std::string& kernel : texts) {
    Loaded& loaded = functions_.at(kernel);
    loaded.last_request = ++requests_;
    routines.push_back(loaded.routine);
  }
  const auto last_request = [](const auto& entry) { return entry.second.last_request; };
  while (functions_.size() > kept_) {
    functions_.erase(std::ranges::min_element(functions_, {}, last_request));
  }
  return routines;
}

void Programs::load_missing(std::span<const std::string> texts) {
  std::set<std::string_view> missing;
  for (const std::string& kernel : texts) {
    if (!functions_.contains(kernel)) missing.insert(kernel);
  }
  // A CPU's driver compiles one program at a time, and each has a high fixed cost.
  const size_t compilers = driver_.facts().is_cpu ? 1 : std::min(cpus_, kMostCompilers);
  std::vector<std::vector<std::string>> shares(std::min(compilers, missing.size()));
  for (size_t index = 0; const std::string_view kernel : missing) {
    shares[index++ % shares.size()].emplace_back(kernel);
  }
  std::vector<std::future<std::vector<Routine>>> programs;
  programs.reserve(shares.size());
  for (const auto& share : shares) {
    programs.push_back(std::async([this, &share] { return build_program(share); }));
  }
  for (size_t share = 0; share < shares.size(); ++share) {
    for (size_t index = 0; const Routine& function : programs[share].get()) {
      functions_.emplace(shares[share][index++], Loaded{function});
    }
  }
}

std::vector<Routine> Programs::build_program(std::span<const std::string> texts) const {
  const std::string source = join_kernels(texts, driver_.facts());
  const std::string key = driver_.identity() + '\n' + source;
  std::optional<std::string> binary = cache_.find(key);
  if (!binary) {
    binary = driver_.compile(source);
    cache_.store(key, *binary);
  }
  std::vector<std::string> names;
  while (names.size() < texts.size()) names.push_back(kernel_name(names.size()));
  return driver_.load(*binary, names);
}

}  // namespace dwell::gpu
