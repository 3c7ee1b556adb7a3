// Chains and threads divide an image by its rows, and take one image at a time. Tokens are a single
// row, and the inputs of a fully connected layer a single pixel of each image. A stage that treats
// all pixels alike is given these as one column.
#pragma once

#include <list>
#include <memory>

#include "plan/plan.h"

namespace dwell::cpu {

/// A twin of a call in which [N, C, 1, W] is [1, C, N * W, 1], or else [N, C, W, 1].
class ColumnCall {
 public:
  /// Null if the call's images have several rows or one pixel in all, or its operands do not allow
  /// it.
  static std::shared_ptr<const ColumnCall> of(const Call& call);

  explicit ColumnCall(const Call& call);
  ColumnCall(const ColumnCall&) = delete;
  ColumnCall& operator=(const ColumnCall&) = delete;

  const Call& call() const { return call_; }

 private:
  std::list<Value> values_;
  Node node_;
  Call call_;
};

}  // namespace dwell::cpu
