#include "ops/math/elementwise.h"

#include <algorithm>

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/gate.h"
#include "cpu/kernels/image.h"
#include "cpu/kernels/program.h"

namespace dwell::cpu {
namespace {

bool has_encoding(const Value* value) {
  return value->dtype == DType::f32 || (value->dtype == DType::u8 && has_one_scale(*value));
}

Encoding encoding_of(const Value& value) {
  if (value.dtype == DType::f32 || !value.quantization) return {};
  return {true, value.quantization->zero_points[0], value.quantization->scales[0]};
}

/// Roughly, for one vector.
double instructions_for(Function function) {
  switch (function) {
    case Function::div:
    case Function::sqrt:
    case Function::exp:
    case Function::sigmoid:
    case Function::silu:
    case Function::gelu: return 8;
    case Function::gelu_tanh:
    case Function::softplus:
    case Function::expm1:
    case Function::tanh:
    case Function::log:
    case Function::erf: return 20;
    case Function::pow: return 200;
    default: return 2;
  }
}

struct FormulaRoutines {
  FormulaRoutine any = nullptr;
  FormulaRoutine gate = nullptr;

  template <Target kTarget>
  static FormulaRoutines of() {
    return {formula_routine<kTarget>(), gate_routine<kTarget>()};
  }
};

bool is_gate(const Formula& formula, const Panel& panel) {
  const bool reads_bytes = formula.operands[0].is_bytes;
  if (formula.step_count == 0 || formula.step_count > (reads_bytes ? 1 : 2) ||
      !formula.output.is_bytes || formula.output.divisor != 1 || panel.operands[0].step == 0 ||
      panel.runs <= 1 || panel.length < kShortestGate || panel.length > kLongestGate) {
    return false;
  }
  for (int64_t index = 0; index < formula.step_count; ++index) {
    const Instruction& step = formula.steps[index];
    const bool is_prelu = reads_bytes && step.function == Function::prelu && !step.swapped;
    if (step.function != Function::mul && !is_prelu) return false;
    const Stream& factors = panel.operands[index + 1];
    if (factors.step == 0 || factors.pitch != 0) return false;
  }
  return true;
}

class FormulaMap final : public Map {
 public:
  /// The program starts from the operand `first`.
  FormulaMap(FormulaRoutines routines, Program program, const Node& node, int first)
      : routines_(routines),
        program_(std::move(program)),
        output_(encoding_of(*node.output())),
        reproducible_(node.reproducible) {
    const auto* elementwise = node.as<Elementwise>();
    if (elementwise != nullptr && elementwise->divides) std::swap(output_.factor, output_.divisor);
    output_.factor = 1 / output_.factor;
    operands.push_back({first});
    for (const Instruction& step : program_) {
      if (is_binary(step.function)) operands.push_back({step.operand, step.zero_extended});
    }
    for (const Operand& operand : operands) {
      encodings_.push_back(encoding_of(
          operand.input == Operand::kOutput ? *node.output() : *node.inputs[operand.input]));
    }
  }

  void apply(const Panel& panel) const override {
    const Formula formula{program_.data(), std::ssize(program_), encodings_.data(), output_,
                          reproducible_};
    (is_gate(formula, panel) ? routines_.gate : routines_.any)(formula, panel);
  }

 private:
  FormulaRoutines routines_;
  Program program_;
  std::vector<Encoding> encodings_;
  Encoding output_;
  bool reproducible_;
};

class ElementwiseFamily final : public MapFamily {
 public:
  ElementwiseFamily(Target target, FormulaRoutines routines)
      : facts_(facts_of(target)), routines_(routines) {}

  std::optional<std::string> refusal(const Node& node) const override {
    if (node.as<Elementwise>() == nullptr) return kOtherOperator;
    if (!has_encoding(node.output()) || !std::ranges::all_of(node.inputs, has_encoding)) {
      return "a tensor is neither float32 nor quantized uint8";
    }
    return {};
  }

  double cost(const Node& node, int64_t elements) const override {
    double instructions = 3;
    for (const Value* input : node.inputs) instructions += input->dtype == DType::u8 ? 2 : 1;
    for (const Instruction& step : node.as<Elementwise>()->program) {
      instructions += instructions_for(step.function);
    }
    return instructions * facts_.cycles * static_cast<double>(ceil_div(elements, facts_.lanes));
  }

  std::unique_ptr<const Map> make_map(const Node& node) const override {
    return std::make_unique<FormulaMap>(routines_, node.as<Elementwise>()->program, node, 0);
  }

 private:
  TargetFacts facts_;
  FormulaRoutines routines_;
};

}  // namespace

std::unique_ptr<Stage> make_epilogue_stage(const Program& program, const Call& call,
                                           Context& context) {
  FormulaRoutines widest;
  context.targets().for_each_simd(
      [&]<Target kTarget>() { widest = FormulaRoutines::of<kTarget>(); });
  return make_map_stage(
      std::make_unique<FormulaMap>(widest, program, *call.node, Map::Operand::kOutput), call);
}

void add_elementwise_kernels(KernelList& kernels, const TargetSet& targets) {
  targets.for_each_simd([&]<Target kTarget>() {
    add_map_kernels(kernels, "elementwise", kTarget,
                    std::make_shared<ElementwiseFamily>(kTarget, FormulaRoutines::of<kTarget>()),
                    copy_routines<kTarget>());
  });
}

}  // namespace dwell::cpu
