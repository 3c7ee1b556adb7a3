// ConvInteger and MatMulInteger, whose zero points may be computed. Behind dynamic quantization
// most run on the 8-bit kernels. The others run on the float kernels, which sum whole numbers
// exactly up to 2^24. Where a sum could pass that, the weights are split into digits, and the
// digits' sums are joined in int32.
#pragma once

#include "formats/onnx/translation.h"

namespace dwell::onnx {

Value* conv_integer(Translation& node);
Value* matmul_integer(Translation& node);

}  // namespace dwell::onnx
