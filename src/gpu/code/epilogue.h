// Generates the function that takes a quad from a kernel's sums to its stored form:
//   void name(Args a, const Input* in, int n, int c, int y, int x, uint* out)
// Whole quads and leftovers share it, as only the loads of operands tell them apart.
#pragma once

#include "gpu/code/images.h"
#include "ops/math/elementwise.h"

namespace dwell::gpu {

/// A call, and the elementwise calls that continue it within one kernel.
struct FusedCall {
  const Call* call = nullptr;
  std::vector<const Call*> followers;

  const Node& node() const { return *call->node; }
  const Descriptor& output() const {
    return (followers.empty() ? call : followers.back())->outputs[0];
  }
};

// These give expressions in float32.
/// One step of `node`'s program. A unary one ignores `y`.
std::string on_floats(const Node& node, const Instruction& step, std::string x, std::string y);
/// What an element of `value` stands for.
std::string real_value(const std::string& stored, const Value& value);
/// A real number in units of the scale.
std::string in_steps(const std::string& real, const Quantization& quantization, bool divides);

Table lookup_table(const Lookup& lookup);
/// The local memory that the fused call's lookups take, if the kernel copies its tables.
int64_t lookup_bytes(const FusedCall& fused);

class Epilogue {
 public:
  /// The function will leave words of type `result`.
  Epilogue(Source& source, std::string name, Type result);

  // One of these comes first, and says what `in` is.
  /// The first call makes these values. In 8 bits they are yet to be rounded and offset.
  void from_values(const FusedCall& fused, int32_t zero_point = 0);
  /// The sums of the fused call's convolution. In 8 bits, `scales` requantizes them. So that a
  /// kernel can load those before it needs them, there are also name_fetch(a, c, uint* scales) and
  /// name_with(a, scales, in, ...).
  void from_sums(const FusedCall& fused, bool are_pairs, Table scales);
  /// Words of the first input of the first call, which is itself elementwise.
  void from_input(const FusedCall& fused);

 private:
  /// The running quad is in `v` as floats, or as steps that are yet to be rounded; in `h` as pairs;
  /// in `q` as stored bytes; or still in the input's word of them.
  enum class Form : uint8_t { floats, steps, pairs, bytes, word };

  template <class... Parts>
  void each(const Parts&... parts) {
    body_ += text("  EACH(i, ", form_ == Form::pairs ? 2 : 4, ") ", parts..., ";\n");
  }
  void make_floats();
  void make_bytes();
  void round(const std::string& scaled, int32_t zero_point, int low = 0, int high = 255);
  void quantize_floats(const Quantization& quantization, bool divides);
  /// Loads one of a call's inputs, and names its words.
  std::string load(const Call& call, int input, bool is_zero_extended = false);
  std::string operand(const Call& call, const Instruction& step, const std::string& words);
  void run(const Program& program, const Call& call);
  void follow(const Call& call);
  void follow_and_store(const FusedCall& fused);
  void write_function(const std::string& name, const std::string& parameters);
  void end(const FusedCall& fused, std::string_view input_type);
  void end_sums(const FusedCall& fused, std::string_view input_type, std::string_view fetch);

  Source& source_;
  std::string name_;
  Type result_;
  Form form_ = Form::floats;
  /// For `Form::steps`: the zero point, and that as an argument before the lowest and highest byte.
  int32_t zero_point_ = 0;
  std::string rounding_;
  std::string body_;
  int loads_ = 0;
  /// The buffer that the running quad stands for.
  int running_ = -1;
};

}  // namespace dwell::gpu
