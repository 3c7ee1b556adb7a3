#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/signature.h"

namespace dwell {

/// The tensors that a caller gives a run to fill. Each failed check throws an `InputError`.
class GivenOutputs {
 public:
  /// The arguments must outlive it. `cuda_index` is the device whose memory the run can fill, or
  /// -1.
  GivenOutputs(const std::map<std::string, Tensor>& given, const Signature& signature,
               std::span<const Tensor> inputs, int cuda_index);

  bool is_empty() const { return entries_.empty(); }
  bool has(size_t output) const { return !is_empty() && entries_[output].tensor != nullptr; }
  /// The tensor that a kernel may write an output of this shape straight into, or null.
  const Tensor* place_for(size_t output, const Shape& shape) const;
  /// Makes `result` the given tensor, if there is one, with a copy unless it is there already.
  void deliver(size_t output, Tensor& result) const;

 private:
  struct Entry {
    const std::string* name = nullptr;
    const Tensor* tensor = nullptr;
    /// Such as a state that the run replaces. It is written only when all inputs have been read.
    bool overlaps_input = false;
  };

  static void check_shape(const Entry& entry, const Shape& shape);

  /// For each of the model's outputs, if any is given.
  std::vector<Entry> entries_;
};

}  // namespace dwell
