#include "cpu/kernels/attention.h"

#include <algorithm>
#include <array>

#include "base/alignment.h"
#include "cpu/conv/matrix_tiles.h"
#include "cpu/kernels/product.h"
#include "cpu/kernels/softmax.h"
#include "ops/nn/attention.h"
#include "platform/cpu_features.h"

namespace dwell::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
/// So many queries are scored together.
constexpr int64_t kQueriesOnVectors = 24;
constexpr int64_t kQueriesOnTiles = 32;
/// The place of the output, behind the inputs.
constexpr int kResult = Attention::kBias + 1;

class AttentionTask final : public Task {
 public:
  AttentionTask(const ProductRoutines& routines, const SoftmaxRoutines& softmax, const Call& call,
                int64_t tasks)
      : softmax_(softmax),
        reproducible_(call.node->reproducible),
        tensors_(tensors_of(call)),
        scoring_(routines, side_of(tensors_[Attention::kKeys], 2),
                 side_of(tensors_[Attention::kKeys], 1), call.node->reproducible),
        mixing_(routines, side_of(tensors_[Attention::kValues], 2),
                side_of(tensors_[Attention::kValues], 1), call.node->reproducible),
        together_(routines.uses_tiles() ? kQueriesOnTiles : kQueriesOnVectors),
        queries_(side_of(tensors_[kResult], 2).size),
        keys_(side_of(tensors_[Attention::kKeys], 1).size),
        score_pitch_(round_up(keys_ * kFloatBytes, kCacheLine)),
        values_offset_(round_up(scoring_.packed_bytes(), kCacheLine)),
        scores_offset_(values_offset_ + round_up(mixing_.packed_bytes(), kCacheLine)),
        products_offset_(scores_offset_ + (together_ * score_pitch_)) {
    for (size_t from_end = tensors_[kResult].shape.size(); from_end > 2; --from_end) {
      AxisLoop& loop = heads_.emplace_back(AxisLoop{side_of(tensors_[kResult], from_end).size});
      for (const Descriptor& tensor : tensors_) loop.pitches.push_back(pitch_of(tensor, from_end));
    }
    tasks_ = std::min(tasks, iterations(heads_) * queries_);
  }

  void run(const Frame& frame) const override {
    frame.team.for_each(tasks_, [&](int64_t task, int member) {
      std::byte* const scratch = frame.scratch(member);
      for_each_share(
          frame, piece_of(iterations(heads_) * queries_, task, tasks_), queries_, together_,
          [&](int64_t head) {
            scoring_.pack(matrix(frame, head, Attention::kKeys).data, scratch);
            mixing_.pack(matrix(frame, head, Attention::kValues).data, scratch + values_offset_);
          },
          [&](int64_t head, Interval queries) { attend(frame, head, queries, scratch); });
    });
  }

  int64_t scratch_bytes() const override {
    return products_offset_ + std::max(scoring_.scratch_bytes(), mixing_.scratch_bytes());
  }
  int64_t parallelism() const override { return tasks_; }

 private:
  using Tensors = std::array<Descriptor, kResult + 1>;

  static Tensors tensors_of(const Call& call) {
    Tensors tensors;
    std::ranges::copy(call.inputs, tensors.begin());
    tensors[kResult] = call.outputs[0];
    return tensors;
  }

  Matrix matrix(const Frame& frame, int64_t head, int role) const {
    const Descriptor& stack = tensors_.at(role);
    if (stack.buffer < 0) return {};
    return {frame.address(stack) + offset_at(heads_, head, role), pitch_of(stack, 2)};
  }

  void attend(const Frame& frame, int64_t head, Interval queries, std::byte* scratch) const {
    const auto rows_of = [&](int role) {
      return matrix(frame, head, role).from_row(queries.begin);
    };
    const Matrix scores = {scratch + scores_offset_, score_pitch_};
    const Fibers fibers = {scores.data, kFloatBytes, score_pitch_};
    scoring_.multiply(rows_of(Attention::kQueries), queries.size(), scratch, scores,
                      rows_of(Attention::kBias), scratch + products_offset_);
    softmax_.along({fibers, fibers, queries.size(), keys_}, {.reproducible = reproducible_});
    mixing_.multiply(scores, queries.size(), scratch + values_offset_, rows_of(kResult), {},
                     scratch + products_offset_);
  }

  SoftmaxRoutines softmax_;
  bool reproducible_;
  Tensors tensors_;
  Product scoring_;
  Product mixing_;
  int64_t together_;
  int64_t queries_;
  int64_t keys_;
  int64_t score_pitch_;
  // Scratch space holds the packed keys, the packed values, the scores and the products' own.
  int64_t values_offset_;
  int64_t scores_offset_;
  int64_t products_offset_;
  std::vector<AxisLoop> heads_;
  int64_t tasks_;
};

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(Target target, const ProductRoutines& routines, const SoftmaxRoutines& softmax)
      : Kernel(kernel_name(routines.uses_tiles() ? "attention_bf16" : "attention", target),
               {Layout::planar}),
        target_(target),
        routines_(routines),
        softmax_(softmax) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    if (node.as<Attention>() == nullptr ||
        (lowers_precision() && request.precision != Precision::bf16))
      return kOtherOperator;
    for (const int input : {Attention::kQueries, Attention::kKeys, Attention::kValues}) {
      const int64_t size = element_count(std::span(node.inputs[input]->shape).last(2));
      if (size == 0 || size > Product::kLongestSide) return "a matrix is empty or too large";
    }
    const Value* bias = node.input(Attention::kBias);
    if (bias != nullptr &&
        (bias->rank() == 0 || bias->shape.back() != node.inputs[Attention::kKeys]->shape.back())) {
      return "the bias is the same for all keys";
    }
    if (target_ == Target::amx && !request_tile_registers()) return "the system refuses AMX";
    return {};
  }

  bool lowers_precision() const override { return routines_.uses_tiles(); }

  double cost(const Request& request) const override {
    constexpr double kSoftmaxInstructions = 16;
    const TargetFacts& facts = facts_of(target_);
    const Shape& shape = request.node.output()->shape;
    const Shape& keys = request.node.inputs[Attention::kKeys]->shape;
    const auto vectors = [&](int64_t length) {
      return static_cast<double>(ceil_div(length, facts.lanes));
    };
    const auto product = [&](int64_t depth, int64_t columns) {
      if (!routines_.uses_tiles()) return vectors(columns) * static_cast<double>(depth);
      return tile_product_instructions(ceil_div(depth, 2), columns, shape.end()[-2], facts.lanes);
    };
    const double per_query = product(keys.end()[-2], keys.back()) +
                             (vectors(keys.back()) * kSoftmaxInstructions) +
                             product(keys.back(), shape.back());
    return facts.cycles * per_query *
           static_cast<double>(element_count(std::span(shape).first(shape.size() - 1)));
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == Attention::kKeys || input == Attention::kValues ? Access::strided
                                                                    : Access::pitched;
  }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<AttentionTask>(routines_, softmax_, call,
                                           task_count(cost({*call.node}), context.threads()));
  }

 private:
  Target target_;
  ProductRoutines routines_;
  SoftmaxRoutines softmax_;
};

}  // namespace

void add_attention_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<AttentionKernel>(kTarget, ProductRoutines::of<kTarget>(),
                                                        softmax_routines<kTarget>()));
  });
  targets.for_each_tile([&]<Target kTarget>() {
    constexpr Target kVectors = kTarget == Target::amx ? Target::avx512 : Target::avx2;
    kernels.push_back(std::make_unique<AttentionKernel>(
        kTarget, ProductRoutines::on_tiles<kTarget>(copy_routines<kVectors>()),
        softmax_routines<kVectors>()));
  });
}

}  // namespace dwell::cpu
