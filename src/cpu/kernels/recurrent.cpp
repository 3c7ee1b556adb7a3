#include "cpu/kernels/recurrent.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "cpu/kernels/cell.h"

namespace dwell::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

class RecurrentTask final : public Task {
 public:
  RecurrentTask(const ProductRoutines& routines, CellRoutines cell, const Call& call, int64_t tasks,
                Context& context)
      : call_(call),
        op_(*call.node->as<Recurrent>()),
        cell_(cell),
        steps_(call.outputs[0].shape[0]),
        sequences_(call.outputs[0].shape[1]),
        units_(call.outputs[0].shape[3]),
        state_bytes_(units_ * kFloatBytes),
        gate_bytes_(op_.gates() * state_bytes_),
        product_(routines, {units_, 1}, {units_, units_}, call.node->reproducible),
        groups_(std::min(ceil_div(tasks, op_.directions()), sequences_)),
        threads_(tasks),
        no_bias_(gate_bytes_) {
    weights_ = context.packed(*call.node, {routines.lanes}, [&](Slab& slab) {
      const int64_t matrices = op_.directions() * op_.gates();
      Tensor packed = slab.allocate({matrices, product_.packed_bytes()});
      const void* given = call.node->inputs[Recurrent::kWeights]->constant->data();
      for (int64_t index = 0; index < matrices; ++index) {
        product_.pack(static_cast<const std::byte*>(given) + (index * units_ * state_bytes_),
                      static_cast<std::byte*>(packed.data()) + (index * product_.packed_bytes()));
      }
      return packed;
    });
  }

  void run(const Frame& frame) const override {
    for (int64_t sequence = 0; sequence < sequences_; ++sequence) {
      const int64_t length = length_of(frame, sequence);
      if (length >= 0 && length <= steps_) continue;
      fail<InputError>(call_.node->label(), ": a sequence cannot have ", length, " of ", steps_,
                       " steps");
    }
    const int64_t jobs = op_.directions() * groups_;
    const int64_t tasks = parallelism();
    frame.team.for_each(tasks, [&](int64_t task, int member) {
      for (int64_t job = task; job < jobs; job += tasks) {
        run_group(frame, job / groups_, piece_of(sequences_, job % groups_, groups_), member);
      }
    });
  }

  int64_t scratch_bytes() const override { return ceil_div(sequences_, groups_) * gate_bytes_; }
  int64_t parallelism() const override { return std::min(threads_, op_.directions() * groups_); }

 private:
  std::byte* input(const Frame& frame, int index) const {
    return call_.node->input(index) != nullptr ? frame.address(call_.inputs[index]) : nullptr;
  }

  int64_t length_of(const Frame& frame, int64_t sequence) const {
    if (call_.node->input(Recurrent::kLengths) == nullptr) return steps_;
    const Descriptor& lengths = call_.inputs[Recurrent::kLengths];
    return lengths.dtype == DType::i64 ? frame.address<int64_t>(lengths)[sequence]
                                       : frame.address<int32_t>(lengths)[sequence];
  }

  /// Neighbours of the same length step together, and so share their reading of the weights.
  void run_group(const Frame& frame, int64_t direction, Interval group, int member) const {
    for (Interval run = {group.begin, group.begin}; run.begin < group.end; run.begin = run.end) {
      const int64_t length = length_of(frame, run.begin);
      while (run.end < group.end && length_of(frame, run.end) == length) ++run.end;
      run_steps(frame, make_cell(frame, direction, run, member), direction, run.begin, length);
    }
  }

  /// The state runs in the output that finally holds it.
  Matrix start_state(const Frame& frame, int first, int output, int64_t direction,
                     Interval run) const {
    if (output >= std::ssize(call_.outputs)) return {};
    const int64_t offset = ((direction * sequences_) + run.begin) * state_bytes_;
    std::byte* state = frame.address(call_.outputs[output]) + offset;
    if (const std::byte* given = input(frame, first)) {
      std::memcpy(state, given + offset, run.size() * state_bytes_);
    } else {
      std::memset(state, 0, run.size() * state_bytes_);
    }
    return {state, state_bytes_};
  }

  Cell make_cell(const Frame& frame, int64_t direction, Interval run, int member) const {
    std::byte* bias = input(frame, Recurrent::kBias);
    return {.op = op_,
            .product = product_,
            .routines = cell_,
            .reproducible = call_.node->reproducible,
            .units = units_,
            .sequences = run.size(),
            .weights = static_cast<const std::byte*>(weights_.data()) +
                       (direction * op_.gates() * product_.packed_bytes()),
            .bias = {bias != nullptr ? bias + (direction * gate_bytes_) : no_bias_.data()},
            .hidden = start_state(frame, Recurrent::kFirstHidden, 1, direction, run),
            .memory = start_state(frame, Recurrent::kFirstCell, 2, direction, run),
            .gates = {frame.scratch(member), gate_bytes_}};
  }

  void run_steps(const Frame& frame, const Cell& cell, int64_t direction, int64_t first,
                 int64_t length) const {
    const bool is_backward = direction == 1 || op_.direction == Recurrent::Direction::backward;
    for (int64_t step = 0; step < steps_ && !frame.stop.is_set(); ++step) {
      const int64_t time = is_backward && step < length ? length - 1 - step : step;
      const auto rows_of = [&](const Descriptor& tensor, int64_t bytes) {
        const Matrix all = {frame.address(tensor) + (direction * bytes), op_.directions() * bytes};
        return all.from_row((time * sequences_) + first);
      };
      if (step < length) cell.step(rows_of(call_.inputs[Recurrent::kProjections], gate_bytes_));
      for (int64_t row = 0; row < cell.sequences; ++row) {
        std::byte* to = rows_of(call_.outputs[0], state_bytes_).from_row(row).data;
        step < length ? std::memcpy(to, cell.hidden.from_row(row).data, state_bytes_)
                      : std::memset(to, 0, state_bytes_);
      }
    }
  }

  Call call_;
  const Recurrent& op_;
  CellRoutines cell_;
  int64_t steps_;
  int64_t sequences_;
  int64_t units_;
  int64_t state_bytes_;
  int64_t gate_bytes_;
  Product product_;
  /// Of sequences, in each direction.
  int64_t groups_;
  int64_t threads_;
  Tensor weights_;
  mutable std::vector<std::byte> no_bias_;
};

class RecurrentKernel final : public Kernel {
 public:
  RecurrentKernel(Target target, const ProductRoutines& routines, CellRoutines cell)
      : Kernel(kernel_name("recurrent", target), {Layout::planar}),
        facts_(facts_of(target)),
        routines_(routines),
        cell_(cell) {}

  std::optional<std::string> refusal(const Request& request) const override {
    const Node& node = request.node;
    const auto* op = node.as<Recurrent>();
    if (op == nullptr) return kOtherOperator;
    if (!node.inputs[Recurrent::kWeights]->constant) return "the weights are not constant";
    if (node.input(Recurrent::kPeepholes) != nullptr) return "it has peepholes";
    if (node.input(Recurrent::kBias) != nullptr && op->cell != Recurrent::Cell::gru) {
      return "the bias is not part of the projections";
    }
    if (element_count(node.output()->shape) == 0) return "the input is empty";
    return {};
  }

  double cost(const Request& request) const override {
    constexpr int64_t kGateInstructions = 30;
    const int64_t units = request.node.output()->shape[3];
    const int64_t sums = element_count(request.node.inputs[Recurrent::kProjections]->shape);
    return facts_.cycles * static_cast<double>(ceil_div(sums, facts_.lanes)) *
           static_cast<double>(units + kGateInstructions);
  }

  Access reads(const Request& /*request*/, int input) const override {
    return input == Recurrent::kWeights ? Access::none : Access::dense;
  }
  Access writes(const Request& /*request*/) const override { return Access::dense; }

  std::unique_ptr<Task> prepare(const Call& call, Context& context) const override {
    return std::make_unique<RecurrentTask>(
        routines_, cell_, call, task_count(cost({*call.node}), context.threads()), context);
  }

 private:
  TargetFacts facts_;
  ProductRoutines routines_;
  CellRoutines cell_;
};

}  // namespace

void add_recurrent_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    kernels.push_back(std::make_unique<RecurrentKernel>(
        kTarget, ProductRoutines::of<kTarget>(),
        CellRoutines{formula_routine<kTarget>(), lstm_routine<kTarget>()}));
  });
}

}  // namespace dwell::cpu
