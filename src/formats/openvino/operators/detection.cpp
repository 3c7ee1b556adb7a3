#include "ops/detect/detection_output.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/openvino/operators.h"
#include "ops/detect/prior_boxes.h"
#include "ops/shape/reshape.h"

namespace dwell::openvino {
namespace {

/// A legacy layer reads the two tensors themselves, and its result has a batch axis.
Value* add_priors(Translation& node, PriorBoxes op) {
  Attributes& attributes = node.attributes;
  for (const char* name : {"img_size", "img_h", "img_w"}) attributes.expect(name, 0);
  std::vector<float> variances = attributes.reals("variance");
  if (variances.empty()) variances = {0.1F};
  require(variances.size() == 1 || variances.size() == 4, "'variance' must hold 1 or 4 numbers");
  variances.resize(4, variances[0]);
  std::ranges::copy(variances, op.variances.begin());
  if (!node.is_legacy()) return node.add(std::move(op), {node.input(0), node.input(1)});

  const auto sizes = [&](size_t index) {
    return node.slice(node.add(ShapeOf(), {node.input(index)}), 0, 2, 4);
  };
  Value* priors = node.add(std::move(op), {sizes(0), sizes(1)});
  return node.add(Reshape(Reshape::Rule::unsqueeze, {0}), {priors});
}

/// Each size is paired with each ratio, so the lists must be short.
std::vector<float> short_list(Attributes& attributes, std::string_view name) {
  constexpr size_t kLongest = 256;
  std::vector<float> list = attributes.reals(name);
  require<UnsupportedError>(list.size() <= kLongest, "'", name, "' has more than ", kLongest,
                            " numbers");
  return list;
}

/// Every ratio but 1, once.
std::vector<float> aspect_ratios(Attributes& attributes) {
  const bool flips = attributes.flag("flip");
  std::vector<float> ratios = {1};
  for (const float ratio : short_list(attributes, "aspect_ratio")) {
    require(ratio > 0, "an aspect ratio cannot be ", ratio);
    const auto is_same = [&](float other) { return std::abs(other - ratio) < 1e-6F; };
    if (std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (flips) ratios.push_back(1 / ratio);
  }
  ratios.erase(ratios.begin());
  return ratios;
}

Value* prior_box(Translation& node) {
  Attributes& attributes = node.attributes;
  const std::vector<float> least = short_list(attributes, "min_size");
  const std::vector<float> greatest = attributes.reals("max_size");
  const std::vector<float> ratios = aspect_ratios(attributes);
  const bool squares_first = attributes.flag("min_max_aspect_ratios_order", true);
  // Without it, the ratios apply only to the first size, and come last.
  const bool scales_all = attributes.flag("scale_all_sizes", true);
  require(greatest.size() <= (scales_all ? least.size() : 0), "'max_size' has too many numbers");

  PriorBoxes op;
  for (size_t index = 0; index < least.size(); ++index) {
    op.boxes.push_back({least[index], least[index]});
    const int64_t after_square = std::ssize(op.boxes);
    if (scales_all || index + 1 == least.size()) {
      const float side = least[scales_all ? index : 0];
      for (const float ratio : ratios) {
        op.boxes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
      }
    }
    if (index < greatest.size()) {
      const float side = std::sqrt(least[index] * greatest[index]);
      op.boxes.insert(squares_first ? op.boxes.begin() + after_square : op.boxes.end(),
                      {side, side});
    }
  }
  op.relative = !scales_all && !node.is_legacy();
  attributes.expect("step_h", 0);
  attributes.expect("step_w", 0);
  const float step = attributes.real("step", 0);
  const float offset = attributes.real("offset", 0);
  op.step = {step, step};
  if (step != 0) op.offset = offset;
  op.clip = attributes.flag("clip");
  return add_priors(node, std::move(op));
}

Value* prior_box_clustered(Translation& node) {
  Attributes& attributes = node.attributes;
  attributes.ignore({"flip"});
  const std::vector<float> widths = attributes.reals("width");
  const std::vector<float> heights = attributes.reals("height");
  require(widths.size() == heights.size(), "'width' and 'height' differ in length");
  PriorBoxes op;
  for (size_t index = 0; index < widths.size(); ++index) {
    op.boxes.push_back({widths[index], heights[index]});
  }
  const auto step_of = [&, both = attributes.real("step", 0)](std::string_view name) {
    const float step = attributes.real(name, 0);
    return step != 0 ? step : both;
  };
  op.step = {step_of("step_w"), step_of("step_h")};
  op.offset = attributes.real("offset");
  op.clip = node.attributes.flag("clip", !node.is_legacy());
  return add_priors(node, std::move(op));
}

Value* detection_output(Translation& node) {
  Attributes& attributes = node.attributes;
  require<UnsupportedError>(node.optional_input(3) == nullptr,
                            "a refinement stage is not supported");
  require<UnsupportedError>(!attributes.flag("decrease_label_id"),
                            "'decrease_label_id' is not supported");
  attributes.expect("eta", 1);
  // The scores tell the classes, and objectness belongs to refinement. The rest is what Caffe
  // needed to draw and to save results.
  attributes.ignore({"num_classes",
                     "objectness_score",
                     "visualize",
                     "visualize_threshold",
                     "save_file",
                     "prob",
                     "resize_mode",
                     "interp_mode",
                     "pad_mode",
                     "pad_value",
                     "height",
                     "width",
                     "height_scale",
                     "width_scale",
                     "num_test_image",
                     "output_directory",
                     "output_name_prefix",
                     "output_format",
                     "label_map_file",
                     "name_size_file"});
  DetectionOutput op;
  op.centre_size = attributes.choice<bool>(
      "code_type",
      {{"caffe.PriorBoxParameter.CORNER", false}, {"caffe.PriorBoxParameter.CENTER_SIZE", true}});
  op.boxes_per_class = !attributes.flag("share_location", true);
  op.uses_variances = !attributes.flag("variance_encoded_in_target");
  op.normalized = attributes.flag("normalized", node.is_legacy());
  op.image = {attributes.real("input_width", 1), attributes.real("input_height", 1)};
  op.background = attributes.integer("background_label_id", 0);
  op.score_threshold = attributes.real("confidence_threshold", 0);
  op.overlap_threshold = attributes.real("nms_threshold");
  op.most_candidates = attributes.integer("top_k", -1);
  op.most_results = attributes.integer("keep_top_k", -1);
  op.clip_candidates = attributes.flag("clip_before_nms", attributes.flag("clip"));
  op.clip_results = attributes.flag("clip_after_nms");
  const auto rows = [&](size_t index) {
    Value* x = node.input(index);
    return x->rank() == 2 ? x : node.add(Reshape(Reshape::Rule::flatten, {1}), {x});
  };
  return node.add(op, {rows(0), rows(1), node.input(2)});
}

constexpr auto kDetectionOperators = std::to_array<Operator>({
    {"DetectionOutput", detection_output, Era::both},
    {"PriorBox", prior_box, Era::both},
    {"PriorBoxClustered", prior_box_clustered, Era::both},
});

}  // namespace

std::span<const Operator> detection_operators() { return kDetectionOperators; }

}  // namespace dwell::openvino
