#include "gpu/code/formula.h"

#include <algorithm>
#include <array>

#include "gpu/code/epilogue.h"
#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/math/logic.h"
#include "ops/math/math_function.h"
#include "ops/math/numbers.h"
#include "ops/rules.h"

namespace dwell::gpu {
namespace {

std::string input_name(size_t index) { return text("x", index); }

/// Writes the statements of one formula, which end in a `return`.
class FormulaWriter {
 public:
  FormulaWriter(Source& source, const std::string& name, const Node& node)
      : source_(source), name_(name), node_(node) {}

  std::string write() {
    if (const auto* elementwise = node_.as<Elementwise>()) {
      const Value& output = *node_.output();
      const bool is_real = is_float(output.dtype) || elementwise->output_quantization;
      return is_real ? real_program(*elementwise) : integer_program(elementwise->program);
    }
    if (const auto* lookup = node_.as<Lookup>()) {
      source_.table(name_ + "_table", lookup_table(*lookup));
      return text("return a.", name_, "_table[(int)x0 & 255];");
    }
    if (const auto* comparison = node_.as<Compare>()) {
      constexpr std::array kSigns = {"==", "!=", "<", "<=", ">", ">="};
      return text("return x0 ", kSigns.at(static_cast<size_t>(comparison->kind)), " x1;");
    }
    if (const auto* function = node_.as<MathFunction>()) return math_function(*function);
    return node_.as<Where>() != nullptr ? "return x0 ? x1 : x2;" : conversion();
  }

 private:
  std::string real_program(const Elementwise& op) const {
    const auto real = [&](int input) {
      return real_value(input_name(input), *node_.inputs[input]);
    };
    std::string body = text("float v = ", real(0), ";\n  ");
    for (const Instruction& step : op.program) {
      const std::string operand = is_binary(step.function) ? real(step.operand) : "";
      body += text("v = ", on_floats(node_, step, "v", operand), ";\n  ");
    }
    if (!op.output_quantization) return body + "return v;";
    return text(body, "return to_byte(", in_steps("v", *op.output_quantization, op.divides), ", ",
                op.output_quantization->zero_points[0], ", 0, 255);");
  }

  std::string integer_program(const Program& program) {
    std::string body = "long v = x0;\n  ";
    for (const Instruction& step : program) {
      body += text("v = (", stored_type(node_.output()->dtype), ")(", on_integers(step), ");\n  ");
    }
    return body + "return v;";
  }

  std::string on_integers(const Instruction& step) {
    const bool has_operand = is_binary(step.function);
    std::string x = "v";
    std::string y = has_operand ? "(long)" + input_name(step.operand)
                                : whole_literal(convert<int64_t>(step.alpha));
    if (has_operand && step.swapped) std::swap(x, y);
    const std::string beta = whole_literal(convert<int64_t>(step.beta));
    const auto call = [&](const char* function) { return text(function, "(", x, ", ", y, ")"); };
    switch (step.function) {
      case Function::clamp: return text("min(", call("max"), ", ", beta, ")");
      case Function::affine: return text("wrapping_plus(", call("wrapping_times"), ", ", beta, ")");
      case Function::abs: return "v < 0 ? wrapping_times(v, -1) : v";
      case Function::add: return call("wrapping_plus");
      case Function::sub: return text("wrapping_plus(", x, ", wrapping_times(", y, ", -1))");
      case Function::mul: return call("wrapping_times");
      case Function::div:
        return text("quotient(", x, ", ", divisor(y, step.swapped ? -1 : step.operand), ")");
      case Function::min: return call("min");
      case Function::max: return call("max");
      case Function::prelu: return text(x, " < 0 ? ", call("wrapping_times"), " : ", x);
      default: return x;
    }
  }

  /// Guards against 0, unless the divisor is an input that is known to hold none.
  std::string divisor(const std::string& number, int input) {
    if (input >= 0 && node_.inputs[input]->constant &&
        std::ranges::count(to_vector<int64_t>(*node_.inputs[input]->constant), 0) == 0) {
      return number;
    }
    source_.may_fault("integer division by zero");
    return text("checked_divisor(", number, ", a.fault)");
  }

  std::string math_function(const MathFunction& op) {
    using Kind = MathFunction::Kind;
    // The kernels' language has these under the same names.
    if (node_.inputs.size() == 1) return text("return ", op.describe(), "(x0);");
    if (op.kind == Kind::bit_and) return "return (long)x0 & (long)x1;";
    if (op.kind == Kind::bit_or) return "return (long)x0 | (long)x1;";
    if (op.kind == Kind::bit_xor) return "return (long)x0 ^ (long)x1;";
    const std::string rest =
        is_float(node_.output()->dtype)
            ? "const float rest = fmod(x0, x1)"
            : text("const long rest = x1 == -1 ? 0 : (long)x0 % ", divisor("(long)x1", 1));
    return text(rest, ";\n  return ", op.kind == Kind::modulo,
                " && rest != 0 && (rest < 0) != (x1 < 0) ? rest + x1 : rest;");
  }

  std::string conversion() const {
    const DType to = node_.output()->dtype;
    if (to == DType::boolean) return "return x0 != 0;";
    if (is_float(to)) return "return x0;";
    if (!is_float(node_.input(0)->dtype)) return text("return (", stored_type(to), ")(long)x0;");
    const Shape range = to_vector<int64_t>(cast(make_tensor(std::vector{-INFINITY, INFINITY}), to));
    return text("return saturated(x0, ", whole_literal(range[0]), ", ", whole_literal(range[1]),
                ");");
  }

  Source& source_;
  const std::string& name_;
  const Node& node_;
};

}  // namespace

bool has_formula(const Node& node) {
  return node.as<Elementwise>() != nullptr || node.as<Lookup>() != nullptr ||
         node.as<Cast>() != nullptr || node.as<Compare>() != nullptr ||
         node.as<Where>() != nullptr || node.as<MathFunction>() != nullptr;
}

void add_formula(Source& source, const std::string& name, const Call& call) {
  const std::string body = FormulaWriter(source, name, *call.node).write();
  source.write("INLINE ", number_type(call.outputs[0].dtype), " ", name, "(const Args a");
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    source.write(", ", number_type(call.inputs[index].dtype), " ", input_name(index));
  }
  source.write(") {\n  ", body, "\n}\n");
}

void add_reader(Source& source, const std::string& name, std::span<const Descriptor> tensors,
                const Walk& walk, const Call* formula) {
  std::string parameters;
  std::string counters;
  for (size_t counter = 0; counter < walk.counters.size(); ++counter) {
    parameters += text(", uint counter", counter);
    counters += text(", counter", counter);
  }
  std::string body;
  std::string arguments;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const std::string tensor = text(name, "_input", index);
    add_tensor(source, tensor, tensors[index], walk);
    body += text("  ", number_type(tensors[index].dtype), " ", input_name(index), "[4];\n  read_",
                 tensor, "(a, ", tensor, "_at(a", counters, "), ", input_name(index), ");\n");
    arguments += text(", ", input_name(index), "[i]");
  }
  if (formula != nullptr) add_formula(source, name + "_formula", *formula);
  source.write("#define ", name, "_NUMBER ",
               number_type((formula != nullptr ? formula->outputs[0] : tensors[0]).dtype), "\n");
  source.write("INLINE void ", name, "(const Args a", parameters, ", ", name, "_NUMBER* v) {\n",
               body, "  EACH(i, ", walk.width(),
               ") v[i] = ", formula != nullptr ? text(name, "_formula(a", arguments, ")") : "x0[i]",
               ";\n}\n");
}

}  // namespace dwell::gpu
