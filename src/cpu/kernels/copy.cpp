#include "cpu/kernels/copy.h"

#include <algorithm>
#include <functional>

#include "base/alignment.h"
#include "ops/shape/reshape.h"

namespace dwell::cpu {
namespace {

constexpr size_t kFrom = 0;
constexpr size_t kTo = 1;
constexpr double kCyclesPerByte = 1. / 16;

CopyAxis as_axis(const AxisLoop& loop) {
  return {loop.size, loop.pitches[kFrom], loop.pitches[kTo]};
}

/// In elements, for an index of axis 1.
int64_t channel_offset(const Descriptor& tensor, int64_t channel) {
  return (channel / tensor.block * tensor.pitches[1]) + (channel % tensor.block);
}

/// Narrows the longest axis of `box` to one share, and moves the addresses to its start.
void keep_share(CopyBox& box, const std::byte*& from, std::byte*& to, int64_t part, int64_t parts) {
  CopyAxis bytes{box.item_bytes, 1, 1};
  CopyAxis* axis = std::max({&box.planes, &box.rows, &box.columns},
                            [](const CopyAxis* a, const CopyAxis* b) { return a->size < b->size; });
  if (axis->size < box.item_bytes / kCacheLine) axis = &bytes;
  const Interval share = piece_of(axis->size, part, parts);
  from += share.begin * axis->from;
  to += share.begin * axis->to;
  axis->size = share.size();
  box.item_bytes = bytes.size;
}

class CopyTask final : public Task {
 public:
  CopyTask(const CopyRoutines& routines, const Call& call, int threads)
      : from_(call.inputs[0]),
        to_(call.outputs[0]),
        copier_(routines, from_, to_),
        tasks_(task_count(copier_.cycles(), threads)) {}

  void run(const Frame& frame) const override {
    frame.team.for_each(tasks_, [&](int64_t task, int /*member*/) {
      copier_.run(frame.address(from_), frame.address(to_), task, tasks_);
    });
  }
  int64_t parallelism() const override { return tasks_; }

 private:
  Descriptor from_;
  Descriptor to_;
  Copier copier_;
  int64_t tasks_;
};

class CopyKernel final : public Kernel {
 public:
  CopyKernel(Target target, CopyRoutines routines)
      : Kernel(kernel_name("copy", target),
               {Layout::channels_last, Layout::planar, Layout::blocked16, Layout::blocked8}),
        target_(target),
        routines_(routines) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const auto* reshape = request.node.as<Reshape>();
    if (reshape == nullptr || reshape->rule != Reshape::Rule::identity) return kOtherOperator;
    return {};
  }

  double cost(const Request& request) const override {
    const Value& output = *request.node.output();
    const TargetFacts& facts = facts_of(target_);
    const auto bytes = element_count(output.shape) * static_cast<int64_t>(size_of(output.dtype));
    return 4 * facts.cycles * static_cast<double>(ceil_div(bytes, int64_t{4} * facts.lanes));
  }

  Access reads(const Request& /*request*/, int /*input*/) const override { return Access::any; }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<CopyTask>(routines_, call, context.threads());
  }

 private:
  Target target_;
  CopyRoutines routines_;
};

}  // namespace

Copier::Copier(const CopyRoutines& routines, const Descriptor& from, const Descriptor& to) {
  if (element_count(to.shape) == 0) return;
  const auto element = static_cast<int64_t>(size_of(to.dtype));
  std::vector<AxisLoop> loops;
  loops.reserve(to.shape.size());
  for (size_t axis = 0; axis < to.shape.size(); ++axis) {
    loops.push_back({to.shape[axis], {from.pitches[axis] * element, to.pitches[axis] * element}});
  }
  const auto [small, large] = std::minmax(from.block, to.block);
  if (large == 1) {
    pieces_.push_back(make_piece(routines, loops, element));
    return;
  }
  const auto offsets = [&](int64_t channel) {
    return Shape{channel_offset(from, channel) * element, channel_offset(to, channel) * element};
  };
  // Whole large blocks come first, then whole small ones, then single channels.
  int64_t done = 0;
  for (const int64_t group : {large, small, int64_t{1}}) {
    const int64_t groups = (to.shape[1] - done) / group;
    if (groups == 0) continue;
    const int64_t adjacent = std::min(group, small);
    std::vector<AxisLoop> split = loops;
    split[1] = {groups, offsets(group)};
    split.push_back({group / adjacent, offsets(adjacent)});
    split.push_back({adjacent, offsets(1)});
    Piece& piece = pieces_.emplace_back(make_piece(routines, std::move(split), element));
    piece.from_offset = offsets(done)[kFrom];
    piece.to_offset = offsets(done)[kTo];
    done += groups * group;
  }
}

Copier::Piece Copier::make_piece(const CopyRoutines& routines, std::vector<AxisLoop> loops,
                                 int64_t element) {
  std::ranges::sort(loops, std::greater(), [](const AxisLoop& loop) { return loop.pitches[kTo]; });
  loops = merged(loops);
  Piece piece{.box = {.item_bytes = element}, .routine = routines.items};
  CopyBox& box = piece.box;
  if (!loops.empty() && loops.back().pitches == Shape{element, element}) {
    box.item_bytes *= take_innermost(loops, 2).size;
  }
  box.columns = as_axis(take_innermost(loops, 2));
  const auto adjacent = std::ranges::find(loops, box.item_bytes,
                                          [](const AxisLoop& loop) { return loop.pitches[kFrom]; });
  const bool is_word = box.item_bytes <= 8 && 8 % box.item_bytes == 0;
  if (adjacent != loops.end() && box.columns.to == box.item_bytes && is_word) {
    std::rotate(adjacent, adjacent + 1, loops.end());
    piece.routine = routines.transpose;
  }
  box.rows = as_axis(take_innermost(loops, 2));
  box.planes = as_axis(take_innermost(loops, 2));
  piece.outer = std::move(loops);
  return piece;
}

void Copier::run(const std::byte* from, std::byte* to, int64_t part, int64_t parts) const {
  for (const Piece& piece : pieces_) {
    CopyBox box = piece.box;
    const std::byte* source = from + piece.from_offset;
    std::byte* destination = to + piece.to_offset;
    if (parts > 1) keep_share(box, source, destination, part, parts);
    for (int64_t index = 0, count = iterations(piece.outer); index < count; ++index) {
      piece.routine(box, source + offset_at(piece.outer, index, kFrom),
                    destination + offset_at(piece.outer, index, kTo));
    }
  }
}

double Copier::cycles() const {
  int64_t bytes = 0;
  for (const Piece& piece : pieces_) {
    const CopyBox& box = piece.box;
    bytes += iterations(piece.outer) * box.planes.size * box.rows.size * box.columns.size *
             box.item_bytes;
  }
  return kCyclesPerByte * static_cast<double>(bytes);
}

void add_copy_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<CopyKernel>(kTarget, copy_routines<kTarget>()));
  });
}

}  // namespace dwell::cpu
