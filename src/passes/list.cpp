#include "passes/list.h"

#include <array>

#include "passes/quantized/list.h"

namespace dwell::passes {

std::span<const Pass> pass_list() {
  static constexpr std::array kPasses = {
      // Ahead of constants, so that a matrix stored transposed is not transposed twice.
      Pass{"matmuls-to-convs", matmuls_to_convs},
      Pass{"propagate-constants", propagate_constants, Purpose::integer_form},
      Pass{"label-integers", label_integers, Purpose::integer_form},
      Pass{"unsign-activations", unsign_activations, Purpose::integer_form},
      Pass{"lower-quantized-matmuls", lower_quantized_matmuls, Purpose::integer_form},
      Pass{"sink-dequantize", sink_dequantize, Purpose::integer_form},
      Pass{"fold-input-ranges", fold_input_ranges, Purpose::integer_form},
      Pass{"absorb-biases", absorb_biases, Purpose::integer_form},
      Pass{"fold-output-ranges", fold_output_ranges, Purpose::integer_form},
      Pass{"hoist-quantize", hoist_quantize, Purpose::integer_form},
      Pass{"fold-integer-convs", fold_integer_convs, Purpose::integer_form},
      Pass{"fold-integer-averages", fold_integer_averages, Purpose::integer_form},
      Pass{"fold-integer-softmaxes", fold_integer_softmaxes, Purpose::integer_form},
      Pass{"collapse-prelus", collapse_prelus, Purpose::integer_form},
      Pass{"tabulate", tabulate, Purpose::integer_form},
      Pass{"fold-integer-arithmetic", fold_integer_arithmetic, Purpose::integer_form},
      Pass{"fold-integer-clamps", fold_integer_clamps, Purpose::integer_form},
      Pass{"note-float-nodes", note_float_nodes, Purpose::integer_form},
      Pass{"lower-conversions", lower_conversions, Purpose::integer_form},

      Pass{"expand-constants", expand_constants},
      Pass{"matmuls-to-convs", matmuls_to_convs},
      Pass{"drop-no-ops", drop_no_ops},
      Pass{"recognise-layer-norms", recognise_layer_norms},
      Pass{"cancel-concats", cancel_concats},
      Pass{"recognise-shuffles", recognise_shuffles},
      Pass{"cancel-transposes", cancel_transposes},
      Pass{"normalise-means", normalise_means},
      Pass{"merge-reshapes", merge_reshapes},
      Pass{"order-operands", order_operands},
      Pass{"hoist-elementwise", hoist_elementwise},
      Pass{"merge-reshapes", merge_reshapes},

      Pass{"simplify-arithmetic", simplify_arithmetic},
      Pass{"recognise-activations", recognise_activations},
      Pass{"simplify-arithmetic", simplify_arithmetic},
      Pass{"fold-residual-gates", fold_residual_gates},

      Pass{"fold-pads", fold_pads},
      Pass{"hoist-strides", hoist_strides},
      Pass{"group-convolutions", group_convolutions},
      Pass{"fold-output-scales", fold_output_scales},
      Pass{"enlarge-late", enlarge_late},
      Pass{"add-large-biases-last", add_large_biases_last},
      Pass{"order-operands", order_operands},
      Pass{"fuse-epilogues", fuse_epilogues},
      Pass{"group-convolutions", group_convolutions},
      Pass{"fold-input-scales", fold_input_scales},
      Pass{"merge-elementwise", merge_elementwise},

      Pass{"sort-channels", sort_channels},
      Pass{"dissolve-gathers", dissolve_gathers},
      Pass{"widen-transposed-convs", widen_transposed_convs},
      Pass{"mark-exact-convs", mark_exact_convs},
      Pass{"schedule-chains", schedule_chains},
  };
  return kPasses;
}

}  // namespace dwell::passes
