#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/compiled_model.h"

namespace dwell {

/// The steps of a whole model, numbered as they are first met. What the turns of a loop repeat is
/// one step, even if its shapes change.
class StepList {
 public:
  explicit StepList(const CompiledModel& model);

  /// Returns the number of each of the region's steps.
  std::vector<size_t> add(const RegionVisit& visit);
  const Explanation& explanation() const { return explanation_; }

 private:
  const Backend& backend_;
  Explanation explanation_;
  /// By region, first image, place in the plan and kernel.
  std::map<std::tuple<const Region*, int64_t, size_t, std::string>, size_t> numbers_;
  /// Those whose weights are counted. All the plans of a region share them.
  std::set<const Region*> weighed_;
};

}  // namespace dwell
