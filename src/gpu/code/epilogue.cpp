#include "gpu/code/epilogue.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "ops/math/elementwise.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell::gpu {
namespace {

constexpr int64_t kLookupBytes = sizeof(Lookup::table);
constexpr std::string_view kPlaceAndResult = ", int n, int c, int y, int x, uint* out)";

std::string clamped(std::string x, const Instruction& step, bool in_pairs) {
  const auto bound = [&](const char* function, float limit) {
    x = in_pairs ? text("pair_", function, "(", x, ", to_pair(", literal(limit), ", ",
                        literal(limit), "))")
                 : text(function, "(", x, ", ", literal(limit), ")");
  };
  if (step.alpha != -INFINITY) bound("larger", step.alpha);
  if (step.beta != INFINITY) bound("smaller", step.beta);
  return x;
}

/// Whether the step loses little in float16 arithmetic.
bool suits_pairs(const Instruction& step, const Call& call) {
  return step.function == Function::hard_swish || step.function == Function::silu ||
         (step.function == Function::mul && call.inputs[step.operand].dtype == DType::f16);
}

std::string on_pairs(const Instruction& step, const std::string& operand) {
  if (step.function == Function::clamp) return clamped("h[i]", step, true);
  if (step.function == Function::mul) return text("pair_times(h[i], ", operand, "[i])");
  return step.function == Function::silu ? "pair_silu(h[i])" : "pair_hard_swish(h[i])";
}

std::string real_byte(const std::string& words, const Value& value) {
  const auto [scale, zero_point] = per_tensor(value);
  return text("dequantize(", words, "[0], i, ", literal(scale), ", ", zero_point, ")");
}

}  // namespace

std::string on_floats(const Node& node, const Instruction& step, std::string x, std::string y) {
  if (step.swapped && is_binary(step.function)) std::swap(x, y);
  const auto call = [&](const char* function) {
    return text(function, "(", x, is_binary(step.function) ? ", " + y : "", ")");
  };
  const std::string scaled = text("times(", x, ", ", literal(step.alpha), ")");
  std::string affine = text(scaled, " + ", literal(step.beta));
  switch (step.function) {
    case Function::clamp: return clamped(x, step, false);
    case Function::affine: return affine;
    case Function::leaky_relu: return text(x, " < 0 ? ", scaled, " : ", x);
    case Function::hard_sigmoid: return text("saturate_unit(", affine, ")");
    case Function::hard_swish:
      return text("times(", x, ", saturate_unit(times(", x, ", ", literal(1 / 6.F), ") + 0.5f))");
    case Function::sigmoid: return call(node.reproducible ? "cpu_sigmoid" : "logistic");
    case Function::silu:
      return node.reproducible ? call("cpu_silu") : text(x, " * ", call("logistic"));
    case Function::gelu:
      return node.reproducible ? call("cpu_gelu")
                               : text(x, " * (erf(", x, " * 0.70710678f) * 0.5f + 0.5f)");
    case Function::gelu_tanh:
      return text(x, " * logistic(", x, " * (", x, " * ", x, " * 0.071354816f + 1.5957691f))");
    case Function::softplus: return call("softplus");
    case Function::tanh: return call("tanh");
    case Function::exp: return call("exp");
    case Function::expm1: return call("expm1");
    case Function::log: return call("log");
    case Function::sqrt: return call("sqrt");
    case Function::erf: return call("erf");
    case Function::abs: return call("fabs");
    case Function::floor: return call("floor");
    case Function::ceil: return call("ceil");
    case Function::round: return call("rint");
    case Function::add: return text(x, " + ", y);
    case Function::sub: return text(x, " - ", y);
    case Function::mul: return call("times");
    case Function::div: return call("over");
    case Function::min: return call("smaller");
    case Function::max: return call("larger");
    case Function::pow: return call("power");
    case Function::prelu: break;
  }
  return text(x, " < 0 ? ", call("times"), " : ", x);
}

std::string real_value(const std::string& stored, const Value& value) {
  if (value.dtype == DType::f32) return stored;
  const auto [scale, zero_point] = per_tensor(value);
  return text("times(", stored, " - ", zero_point, ", ", literal(scale), ")");
}

std::string in_steps(const std::string& real, const Quantization& quantization, bool divides) {
  const float scale = quantization.scales[0];
  return divides ? text("over(", real, ", ", literal(scale), ")")
                 : text("times(", real, ", ", literal(1 / scale), ")");
}

Table lookup_table(const Lookup& lookup) {
  return {.make = [&lookup] {
    Words words(lookup.table.size() / 4);
    std::memcpy(words.data(), lookup.table.data(), lookup.table.size());
    return words;
  }};
}

int64_t lookup_bytes(const FusedCall& fused) {
  return kLookupBytes * std::ranges::count_if(fused.followers, [](const Call* call) {
           return call->node->as<Lookup>() != nullptr;
         });
}

Epilogue::Epilogue(Source& source, std::string name, Type result)
    : source_(source), name_(std::move(name)), result_(result) {}

void Epilogue::from_values(const FusedCall& fused, int32_t zero_point) {
  if (type_of(fused.call->outputs[0].dtype) == Type::u8) {
    round("in[i]", zero_point);
  } else {
    each("v[i] = in[i]");
  }
  end(fused, "float");
}

void Epilogue::from_sums(const FusedCall& fused, bool are_pairs, Table scales) {
  const Node& node = fused.node();
  const Program& program = node.as<Conv>()->epilogue;
  if (node.input(0)->dtype == DType::f32) {
    if (are_pairs) form_ = Form::pairs;
    each(are_pairs ? "h" : "v", "[i] = in[i]");
    run(program, *fused.call);
    end_sums(fused, are_pairs ? "uint" : "float", "");
    return;
  }
  source_.table(name_ + "_scales", std::move(scales));
  const std::string scaled = "times((float)in[i], as_float(scales[i]))";
  if (const Conv& conv = *node.as<Conv>(); conv.dequantizes) {
    each("v[i] = ", scaled);
    run(program, *fused.call);
    if (conv.output_quantization) quantize_floats(*conv.output_quantization, conv.divides);
  } else {
    round(scaled, per_tensor(*node.output()).zero_point,
          program.empty() ? 0 : quantize(program[0].alpha, 0),
          program.empty() ? UINT8_MAX : quantize(program[0].beta, 0));
  }
  end_sums(fused, "int", text("  load_table(a.", name_, "_scales, c, 4, scales);\n"));
}

void Epilogue::from_input(const FusedCall& fused) {
  const Type type = type_of(fused.call->inputs[0].dtype);
  if (type == Type::u8) {
    form_ = Form::word;
  } else if (type == Type::f16) {
    form_ = Form::pairs;
    each("h[i] = in[i]");
  } else {
    each("v[i] = as_float(in[i])");
  }
  follow(*fused.call);
  end(fused, "uint");
}

void Epilogue::make_floats() {
  if (std::exchange(form_, Form::floats) == Form::pairs) body_ += "  unpack_quad(F16, h, v);\n";
}

void Epilogue::round(const std::string& scaled, int32_t zero_point, int low, int high) {
  form_ = Form::steps;
  zero_point_ = zero_point;
  rounding_ = text(zero_point, ", ", low, ", ", high);
  each("v[i] = ", scaled);
}

void Epilogue::make_bytes() {
  const Form before = std::exchange(form_, Form::bytes);
  if (before == Form::steps) each("q[i] = to_byte(v[i], ", rounding_, ")");
  if (before == Form::word) each("q[i] = in[0] >> 8 * i & 255");
}

void Epilogue::quantize_floats(const Quantization& quantization, bool divides) {
  make_floats();
  round(in_steps("v[i]", quantization, divides), quantization.zero_points[0]);
}

std::string Epilogue::load(const Call& call, int input, bool is_zero_extended) {
  const Descriptor& tensor = call.inputs[input];
  const std::string image = text(name_, "_operand", loads_);
  const std::string words = text("w", loads_++);
  Shape shape = call.outputs[0].shape;
  if (is_zero_extended) shape[1] = tensor.shape[1];
  add_image(source_, image, as_image(tensor, shape));
  body_ += text("  uint ", words, "[4] = {0, 0, 0, 0};\n  ",
                is_zero_extended ? text("if (c < ", shape[1], ") ") : "", "read_", image,
                "(a, n, c, y, x, ", words, ");\n");
  return words;
}

std::string Epilogue::operand(const Call& call, const Instruction& step, const std::string& words) {
  const Type type = type_of(call.inputs[step.operand].dtype);
  return type == Type::u8 ? real_byte(words, *call.node->inputs[step.operand])
                          : text("element_of(", macro_of(type), ", ", words, ", i)");
}

void Epilogue::run(const Program& program, const Call& call) {
  if (program.empty()) return;
  const auto is_running = [&](const Instruction& step) {
    return is_binary(step.function) && call.inputs[step.operand].buffer == running_;
  };
  const bool makes_halves = result_ == Type::f16 && call.outputs[0].dtype == DType::f16;
  const bool may_be_rough = makes_halves && !source_.context().is_sensitive;
  const bool in_pairs = source_.context().facts.has_pairs() && makes_halves &&
                        std::ranges::all_of(program, [&](const Instruction& step) {
                          return step.function == Function::clamp ||
                                 (may_be_rough && suits_pairs(step, call) && !is_running(step));
                        });
  if (!in_pairs) {
    make_floats();
  } else if (std::exchange(form_, Form::pairs) == Form::floats) {
    body_ += "  pack_quad(F16, v, h);\n";
  }
  for (const Instruction& step : program) {
    std::string y;
    if (is_running(step)) {
      y = "before[i]";
    } else if (is_binary(step.function)) {
      y = load(call, step.operand, step.zero_extended);
      if (!in_pairs) y = operand(call, step, y);
    }
    if (may_be_rough && step.function == Function::gelu) {
      each("v[i] = rough_gelu(v[i])");
    } else {
      each(in_pairs ? "h[i] = " + on_pairs(step, y)
                    : "v[i] = " + on_floats(*call.node, step, "v[i]", y));
    }
  }
}

void Epilogue::follow(const Call& call) {
  const Node& node = *call.node;
  if (const auto* lookup = node.as<Lookup>()) {
    const std::string table =
        source_.small_table(text(name_, "_lookup", loads_++), lookup_table(*lookup), kLookupBytes);
    make_bytes();
    each("q[i] = ", table, "[q[i]]");
  }
  const auto* elementwise = node.as<Elementwise>();
  if (elementwise == nullptr) return;

  const auto reads_running = [&](const Descriptor& input) { return input.buffer == running_; };
  const auto running = std::ranges::find_if(call.inputs, reads_running) - call.inputs.begin();
  const size_t input = running_ < 0 ? 0 : running;
  if (form_ == Form::steps) {
    form_ = Form::floats;
    const auto [scale, zero_point] = per_tensor(*node.inputs[input]);
    each("v[i] = times(plus_rounder(v[i], ", rounding_, ") - (ROUNDER + ", zero_point - zero_point_,
         "), ", literal(scale), ")");
  } else if (form_ == Form::bytes) {
    form_ = Form::floats;
    each("v[i] = ", real_value("(float)q[i]", *node.inputs[input]));
  } else if (form_ == Form::word) {
    form_ = Form::floats;
    each("v[i] = ", real_byte("in", *node.inputs[input]));
  }
  if (running_ >= 0) {
    make_floats();
    each("before[i] = v[i]");
  }
  if (input != 0) each("v[i] = ", operand(call, {.operand = 0}, load(call, 0)));
  run(elementwise->program, call);
  if (const auto& quantization = elementwise->output_quantization) {
    quantize_floats(*quantization, elementwise->divides);
  }
}

void Epilogue::follow_and_store(const FusedCall& fused) {
  running_ = fused.call->outputs[0].buffer;
  for (const Call* follower : fused.followers) {
    follow(*follower);
    running_ = follower->outputs[0].buffer;
  }
  if (form_ == Form::steps) {
    body_ += text("  out[0] = to_bytes(v, ", rounding_, ");\n");
  } else if (form_ == Form::bytes) {
    body_ += "  out[0] = pack_bytes(q);\n";
  } else if (form_ == Form::word) {
    body_ += "  out[0] = in[0];\n";
  } else if (form_ == Form::pairs && result_ == Type::f16) {
    each("out[i] = h[i]");
  } else {
    make_floats();
    body_ += text("  pack_quad(", macro_of(result_), ", v, out);\n");
  }
}

void Epilogue::write_function(const std::string& name, const std::string& parameters) {
  source_.write("INLINE void ", name, "(const Args a, ", parameters, kPlaceAndResult, " {\n",
                "  float v[4], before[4];\n  uint h[2];\n  int q[4];\n", body_, "}\n");
}

void Epilogue::end(const FusedCall& fused, std::string_view input_type) {
  follow_and_store(fused);
  write_function(name_, text("const ", input_type, "* in"));
}

void Epilogue::end_sums(const FusedCall& fused, std::string_view input_type,
                        std::string_view fetch) {
  const std::string input = text("const ", input_type, "* in");
  follow_and_store(fused);
  write_function(name_ + "_with", "const uint* scales, " + input);
  source_.write("INLINE void ", name_, "_fetch(const Args a, int c, uint* scales) {\n", fetch,
                "}\n");
  source_.write("INLINE void ", name_, "(const Args a, ", input, kPlaceAndResult, " {\n",
                "  uint scales[4];\n  ", name_, "_fetch(a, c, scales);\n  ", name_,
                "_with(a, scales, in, n, c, y, x, out);\n}\n");
}

}  // namespace dwell::gpu
