#include "cpu/kernels/indexed.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/kernels/loops.h"
#include "ops/interpret.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"
#include "ops/shape/scatter.h"

namespace dwell::cpu {
namespace {

/// It runs on the caller alone: a bad index throws, and of equal ones the last must win.
class IndexedTask final : public Task {
 public:
  explicit IndexedTask(Call call)
      : call_(std::move(call)),
        scatter_(call_.node->as<Scatter>()),
        table_(scatter_ != nullptr ? call_.outputs[0] : call_.inputs[0]),
        listed_(scatter_ != nullptr ? call_.inputs[2] : call_.outputs[0]),
        element_(static_cast<int64_t>(size_of(table_.dtype))) {
    const Descriptor& indices = call_.inputs[1];
    const int along = normalize_axis(
        scatter_ != nullptr ? scatter_->axis.value_or(0) : call_.node->as<GatherElements>()->axis,
        table_.shape.size());
    size_ = table_.shape[along];
    index_pitch_ = table_.pitches[along] * element_;
    std::vector<AxisLoop> loops;
    loops.reserve(indices.shape.size());
    for (int axis = 0; axis < std::ssize(indices.shape); ++axis) {
      loops.push_back({indices.shape[axis],
                       {indices.pitches[axis] * static_cast<int64_t>(size_of(indices.dtype)),
                        axis == along ? 0 : table_.pitches[axis] * element_,
                        listed_.pitches[axis] * element_}});
    }
    outer_ = merged(loops);
    row_ = take_innermost(outer_, kTensors);
  }

  void run(const Frame& frame) const override {
    if (scatter_ != nullptr && frame.address(table_) != frame.address(call_.inputs[0])) {
      std::copy_n(frame.address(call_.inputs[0]), element_count(table_.shape) * element_,
                  frame.address(table_));
    }
    if (row_.size == 0) return;
    blame_inputs(*call_.node, [&] {
      for (int64_t row = 0; row < iterations(outer_); ++row) {
        move_row(frame.address(call_.inputs[1]) + offset_at(outer_, row, kIndices),
                 frame.address(table_) + offset_at(outer_, row, kTable),
                 frame.address(listed_) + offset_at(outer_, row, kListed));
      }
    });
  }

 private:
  enum : uint8_t { kIndices, kTable, kListed, kTensors };

  int64_t offset_of(const std::byte* index) const {
    const int64_t place = call_.inputs[1].dtype == DType::i64
                              ? *reinterpret_cast<const int64_t*>(index)
                              : *reinterpret_cast<const int32_t*>(index);
    return (place >= 0 && place < size_ ? place : normalize_index(place, size_)) * index_pitch_;
  }

  void move(std::byte* in_table, std::byte* listed, int64_t bytes) const {
    std::byte* to = scatter_ != nullptr ? in_table : listed;
    const std::byte* from = scatter_ != nullptr ? listed : in_table;
    // A size that the compiler knows saves a call.
    bytes == sizeof(float) ? std::memcpy(to, from, sizeof(float)) : std::memcpy(to, from, bytes);
  }

  void move_row(const std::byte* indices, std::byte* table, std::byte* listed) const {
    const Shape& steps = row_.pitches;
    if (steps[kIndices] == 0 && steps[kTable] == element_ && steps[kListed] == element_) {
      return move(table + offset_of(indices), listed, row_.size * element_);
    }
    for (int64_t at = 0; at < row_.size; ++at) {
      move(table + (at * steps[kTable]) + offset_of(indices + (at * steps[kIndices])),
           listed + (at * steps[kListed]), element_);
    }
  }

  Call call_;
  const Scatter* scatter_;
  /// What the indices point into, and what has an element for each of them.
  const Descriptor& table_;
  const Descriptor& listed_;
  int64_t element_;
  int64_t size_;
  int64_t index_pitch_;
  std::vector<AxisLoop> outer_;
  AxisLoop row_;
};

class IndexedKernel final : public Kernel {
 public:
  IndexedKernel() : Kernel("indexed", {Layout::planar}) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const auto* scatter = request.node.as<Scatter>();
    if (scatter == nullptr && request.node.as<GatherElements>() == nullptr) return kOtherOperator;
    if (scatter != nullptr && !scatter->axis) return "its indices are tuples";
    if (scatter != nullptr && scatter->merge != Scatter::Merge::replace) return "it merges values";
    const DType indices = request.node.inputs[1]->dtype;
    if (indices != DType::i32 && indices != DType::i64) return "its indices are narrow";
    return {};
  }

  double cost(const Request& request) const override {
    return 4 * static_cast<double>(element_count(request.node.inputs[1]->shape));
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == 1 ? Access::strided : Access::dense;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }
  bool may_overwrite(const Request& request, int input) const override {
    return request.node.as<Scatter>() != nullptr && input == 0 &&
           std::ranges::count(request.node.inputs, request.node.inputs[0]) == 1;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& /*context*/) const override {
    return std::make_unique<IndexedTask>(call);
  }
};

}  // namespace

void add_indexed_kernel(KernelList& kernels) {
  kernels.push_back(std::make_unique<IndexedKernel>());
}

}  // namespace dwell::cpu
