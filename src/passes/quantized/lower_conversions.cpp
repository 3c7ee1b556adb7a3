#include "passes/quantized/conversions.h"
#include "passes/quantized/list.h"
#include "passes/rewrite.h"

namespace dwell::passes {

void lower_conversions(Graph& graph) {
  for (Node* node : graph.snapshot()) {
    Elementwise conversion;
    if (const Quantize* quantize = as_byte_quantize(*node)) {
      conversion.output_quantization = quantize->quantization;
      conversion.divides = must_divide(quantize->quantization, /*from_bytes=*/false);
      set_op(*node, conversion);
    } else if (const Value* bytes = bytes_behind(node->output());
               bytes != nullptr && !bytes->constant) {
      set_op(*node, conversion);
    }
  }
}

}  // namespace dwell::passes
