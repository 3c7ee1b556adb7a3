#include "cpu/kernels/indexed.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "cpu/kernels/loops.h"
#include "ops/interpret.h"
#include "ops/rules.h"
#include "ops/shape/gather.h"
#include "ops/shape/scatter.h"

namespace dwell::cpu {
namespace {

bool addresses_elements(const Node& node) {
  const auto* scatter = node.as<Scatter>();
  return scatter != nullptr ? scatter->axis.has_value() : node.as<GatherElements>() != nullptr;
}

bool addresses_rows(const Node& node) {
  const auto* scatter = node.as<Scatter>();
  return scatter != nullptr ? !scatter->axis
                            : node.as<Gather>() != nullptr || node.as<GatherND>() != nullptr;
}

int64_t read_index(const std::byte* index, DType dtype, int64_t size) {
  const int64_t place = dtype == DType::i64 ? *reinterpret_cast<const int64_t*>(index)
                                            : *reinterpret_cast<const int32_t*>(index);
  return place >= 0 && place < size ? place : normalize_index(place, size);
}

/// Out of the table, or with a `scatter` into it.
void move_elements(const Scatter* scatter, std::byte* in_table, std::byte* listed, int64_t bytes) {
  std::byte* to = scatter != nullptr ? in_table : listed;
  const std::byte* from = scatter != nullptr ? listed : in_table;
  if (scatter != nullptr && scatter->merge == Scatter::Merge::add) {
    auto* const sums = reinterpret_cast<float*>(to);
    std::transform(sums, sums + (bytes / int64_t{sizeof(float)}),
                   reinterpret_cast<const float*>(from), sums, std::plus());
    return;
  }
  // A size that the compiler knows saves a call.
  bytes == sizeof(float) ? std::memcpy(to, from, sizeof(float)) : std::memcpy(to, from, bytes);
}

/// A scatter starts from its input, unless it works in place.
void copy_table(const Frame& frame, const Call& call) {
  const Descriptor& table = call.outputs[0];
  if (frame.address(table) == frame.address(call.inputs[0])) return;
  std::copy_n(frame.address(call.inputs[0]), element_count(table.shape) * size_of(table.dtype),
              frame.address(table));
}

// Both tasks run on the caller alone: a bad index throws, and of equal ones the last must win.

/// For Gather, GatherND and Scatter by tuples: each index, or tuple of them, picks a run of
/// elements in one of a stack of tables.
class RowsByIndex final : public Task {
 public:
  explicit RowsByIndex(Call call) : call_(std::move(call)), scatter_(call_.node->as<Scatter>()) {
    const std::span<const int64_t> table = call_.inputs[0].shape;
    const std::span<const int64_t> indices = call_.inputs[1].shape;
    const auto* gather = call_.node->as<Gather>();
    const auto* by_tuples = call_.node->as<GatherND>();
    const int64_t first = gather != nullptr ? normalize_axis(gather->axis, table.size())
                                            : (by_tuples != nullptr ? by_tuples->batch_axes : 0);
    sizes_ = table.subspan(first, gather != nullptr ? 1 : indices.back());
    tables_ = element_count(table.first(first));
    shares_indices_ = gather != nullptr;
    picks_ = element_count(indices) / std::ssize(sizes_) / (shares_indices_ ? 1 : tables_);
    row_bytes_ = element_count(table.subspan(first + sizes_.size())) *
                 static_cast<int64_t>(size_of(call_.inputs[0].dtype));
  }

  void run(const Frame& frame) const override {
    if (scatter_ != nullptr) copy_table(frame, call_);
    const Descriptor& indices = call_.inputs[1];
    const size_t index_bytes = size_of(indices.dtype);
    std::byte* const table =
        frame.address(scatter_ != nullptr ? call_.outputs[0] : call_.inputs[0]);
    std::byte* listed = frame.address(scatter_ != nullptr ? call_.inputs[2] : call_.outputs[0]);
    const std::byte* index = frame.address(indices);
    blame_inputs(*call_.node, [&] {
      for (int64_t stacked = 0; stacked < tables_; ++stacked) {
        if (shares_indices_) index = frame.address(indices);
        for (int64_t pick = 0; pick < picks_; ++pick, listed += row_bytes_) {
          int64_t row = stacked;
          for (const int64_t size : sizes_) {
            row = (row * size) +
                  read_index(std::exchange(index, index + index_bytes), indices.dtype, size);
          }
          move_elements(scatter_, table + (row * row_bytes_), listed, row_bytes_);
        }
      }
    });
  }

 private:
  Call call_;
  const Scatter* scatter_;
  /// Of the axes that are indexed.
  std::span<const int64_t> sizes_;
  int64_t tables_;
  bool shares_indices_;
  /// For each table.
  int64_t picks_;
  int64_t row_bytes_;
};

/// For GatherElements and Scatter along an axis.
class ElementsByIndex final : public Task {
 public:
  explicit ElementsByIndex(Call call)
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
    if (scatter_ != nullptr) copy_table(frame, call_);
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
    return read_index(index, call_.inputs[1].dtype, size_) * index_pitch_;
  }

  void move(std::byte* in_table, std::byte* listed, int64_t bytes) const {
    move_elements(scatter_, in_table, listed, bytes);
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
    if (!addresses_elements(request.node) && !addresses_rows(request.node)) return kOtherOperator;
    if (scatter != nullptr && scatter->merge != Scatter::Merge::replace &&
        request.node.output()->dtype != DType::f32) {
      return "it merges values that are not float32";
    }
    if (scatter != nullptr && scatter->merge != Scatter::Merge::replace &&
        scatter->merge != Scatter::Merge::add)
      return "it neither replaces nor adds";
    if (element_count(request.node.inputs[0]->shape) == 0) return "the table is empty";
    const DType indices = request.node.inputs[1]->dtype;
    if (indices != DType::i32 && indices != DType::i64) return "its indices are narrow";
    return {};
  }

  double cost(const Request& request) const override {
    const Node& node = request.node;
    const Value& listed = node.as<Scatter>() != nullptr ? *node.inputs[2] : *node.output();
    return 4 * static_cast<double>(element_count(listed.shape));
  }

  Access reads(const Request& request, int input) const override {
    return input == 1 && addresses_elements(request.node) ? Access::strided : Access::dense;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }
  bool may_overwrite(const Request& request, int input) const override {
    return request.node.as<Scatter>() != nullptr && input == 0 &&
           std::ranges::count(request.node.inputs, request.node.inputs[0]) == 1;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& /*context*/) const override {
    if (addresses_rows(*call.node)) return std::make_unique<RowsByIndex>(call);
    return std::make_unique<ElementsByIndex>(call);
  }
};

}  // namespace

void add_indexed_kernel(KernelList& kernels) {
  kernels.push_back(std::make_unique<IndexedKernel>());
}

}  // namespace dwell::cpu
