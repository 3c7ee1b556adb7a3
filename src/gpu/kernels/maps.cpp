// The kernels that give each work-item one quad of the output.
#include <algorithm>
#include <bit>

#include "gpu/code/strided.h"
#include "gpu/kernels/kernel.h"
#include "graph/tensors.h"
#include "ops/known.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/nn/pool.h"
#include "ops/nn/resample.h"
#include "ops/nn/resize.h"
#include "ops/nn/sampling.h"
#include "ops/rounding.h"
#include "ops/rules.h"
#include "ops/shape/pad.h"
#include "ops/shape/reshape.h"

namespace dwell::gpu {
namespace {

Refusal unless_float_or_uint8(const Node& node) {
  const DType dtype = node.output()->dtype;
  if (dtype == DType::f32 || dtype == DType::u8) return std::nullopt;
  return text("the type is ", name_of(dtype));
}

/// Adds the image "input", and its sizes.
void add_input(Source& source, const Descriptor& image) {
  add_image(source, "input", image);
  source.size("IN_H", image.shape[2]);
  source.size("IN_W", image.shape[3]);
}

std::vector<Dispatch> from_values(Source& source, const FusedCall& fused, std::string_view name,
                                  int32_t zero_point = 0) {
  add_input(source, fused.call->inputs[0]);
  source.include(name);
  Epilogue(source, "finish", type_of(fused.output().dtype)).from_values(fused, zero_point);
  return {finish_map(source, fused.output())};
}

Refusal refuse_elementwise(const Node& node) {
  if (node.as<Elementwise>() == nullptr && node.as<Lookup>() == nullptr) return kOtherOperator;
  if (node.output()->rank() > 4) return "there are more than four axes";
  const bool is_real = std::ranges::all_of(node.inputs, [](const Value* input) {
    return input->dtype == DType::f32 || (input->dtype == DType::u8 && input->quantization);
  });
  if (is_real || node.as<Lookup>() != nullptr) return std::nullopt;
  return "it works on plain integers";
}

Refusal refuse_reorder(const Node& node) {
  const auto* reshape = node.as<Reshape>();
  if (reshape == nullptr || reshape->rule != Reshape::Rule::identity) return kOtherOperator;
  return node.output()->rank() == 4 ? unless_float_or_uint8(node) : "it is no image";
}

int64_t count_quads(const Descriptor& image) {
  const Extents& shape = image.shape;
  return shape[0] * ceil_div(shape[1], 4) * shape[2] * shape[3];
}

bool has_channels_innermost(const Descriptor& image) {
  return image.block > 1 || image.pitches[1] == 1;
}

/// Copies, lookups and arithmetic are all epilogue. The fused calls are independent of each other,
/// and each takes a range of the items.
std::vector<Dispatch> lower_elementwise(FusedCalls fused_calls, const CodegenContext& context) {
  Source source(context);
  source.include("quads");
  std::string body;
  int64_t items = 0;
  for (size_t part = 0; part < fused_calls.size(); ++part) {
    const FusedCall& fused = fused_calls[part];
    const Extents& shape = fused.output().shape;
    const Descriptor output = as_image(fused.output(), shape);
    add_image(source, text("input", part), as_image(fused.call->inputs[0], shape));
    add_image(source, text("output", part), output);
    source.size(text("HEIGHT", part), output.shape[2]);
    source.size(text("WIDTH", part), output.shape[3]);
    Epilogue(source, text("finish", part), type_of(output.dtype)).from_input(fused);
    const std::string_view place = "q.n, q.c, q.y, q.x";
    const std::string work =
        text("    const Quad q = quad_at(index, ", output.shape[1], ", HEIGHT", part, ", WIDTH",
             part, ", ", has_channels_innermost(output), ");\n    read_input", part, "(a, ", place,
             ", in);\n    finish", part, "(a, in, ", place, ", out);\n    write_output", part,
             "(a, ", place, ", out);\n");
    items += count_quads(output);
    if (part + 1 == fused_calls.size()) {
      body += work;
    } else {
      const std::string quads = text("QUADS", part);
      source.argument(quads, count_quads(output));
      body += text("  if (index < ", quads, ") {\n", work, "    return;\n  }\n  index -= ", quads,
                   ";\n");
    }
  }
  source.write("INLINE void compute(const Args a, uint index) {\n  uint in[4], out[4];\n", body,
               "}\n");
  return {finish_items(source, items)};
}

int64_t taps_of(const Pool& pool) { return pool.window.axes[0].size * pool.window.axes[1].size; }

Refusal refuse_pool(const Node& node) {
  const auto* pool = node.as<Pool>();
  if (pool == nullptr) return kOtherOperator;
  if (taps_of(*pool) > kMostBytesInASum) return "the window is too large";
  return unless_float_or_uint8(node);
}

std::vector<Dispatch> lower_pool(FusedCalls fused_calls, const CodegenContext& context) {
  const Node& node = fused_calls[0].node();
  const Pool& pool = *node.as<Pool>();
  Source source(context);
  for (int index = 0; const WindowAxis& axis : pool.resolve(node)) {
    const std::string suffix = index++ == 0 ? "_Y" : "_X";
    source.define("TAPS" + suffix, axis.size);
    source.define("STRIDE" + suffix, axis.stride);
    source.define("DILATION" + suffix, axis.dilation);
    source.size("PAD" + suffix, axis.pad_begin);
    source.size("PAD_END" + suffix, axis.pad_end);
  }
  const bool rescales = pool.kind == Pool::Kind::average && node.output()->dtype == DType::u8;
  const ScaleAndZero in = rescales ? per_tensor(*node.input(0)) : ScaleAndZero();
  const ScaleAndZero out = rescales ? per_tensor(*node.output()) : ScaleAndZero();
  source.define("IS_MAX", pool.kind == Pool::Kind::max);
  source.define("COUNTS_PADDING", pool.count_padding);
  source.define("IN_ZERO", in.zero_point);
  source.define("IN_SCALE", literal(in.scale));
  source.define("OUT_SCALE", literal(out.scale));
  return from_values(source, fused_calls[0], "pool", out.zero_point);
}

Refusal refuse_resize(const Node& node) {
  return node.as<Resize>() != nullptr ? unless_float_or_uint8(node) : kOtherOperator;
}

Words samples_of(const Node& node) {
  Words words;
  for (const int axis : {2, 3}) {
    for (const Sample& sample : node.as<Resize>()->samples(node, axis)) {
      words.insert(words.end(),
                   {static_cast<uint32_t>(sample.low), static_cast<uint32_t>(sample.high),
                    std::bit_cast<uint32_t>(sample.weight), 0});
    }
  }
  return words;
}

std::vector<Dispatch> lower_resize(FusedCalls fused_calls, const CodegenContext& context) {
  const Node& node = fused_calls[0].node();
  Source source(context);
  source.table("samples", {.make = [&node] { return samples_of(node); }});
  source.define("IS_LINEAR", node.as<Resize>()->filter == Resize::Filter::linear);
  return from_values(source, fused_calls[0], "resize");
}

Refusal refuse_resample(const Node& node) {
  const auto* resample = node.as<Resample>();
  if (resample == nullptr) return kOtherOperator;
  if (Refusal refusal = refuse_doubles_and_empties(node)) return refusal;
  return resample->why_not_on_pixels(node);
}

Words taps_table(const Node& node) {
  const Shape& shape = node.output()->shape;
  Words words(2 * (shape[2] + shape[3]));
  size_t range = 0;
  for (const int axis : {2, 3}) {
    for (const std::vector<SampleTap>& taps : node.as<Resample>()->filters(node, axis)) {
      words[range++] = words.size() / 2;
      for (const auto [index, weight] : taps) {
        words.insert(words.end(), {static_cast<uint32_t>(index),
                                   std::bit_cast<uint32_t>(static_cast<float>(weight))});
      }
      words[range++] = words.size() / 2;
    }
  }
  return words;
}

std::vector<Dispatch> lower_resample(FusedCalls fused_calls, const CodegenContext& context) {
  const Node& node = fused_calls[0].node();
  Source source(context);
  source.table("taps", {.make = [&node] { return taps_table(node); }});
  source.define("FILL", literal(node.as<Resample>()->fill));
  return from_values(source, fused_calls[0], "resample");
}

Refusal refuse_pad(const Node& node) {
  const auto* pad = node.as<Pad>();
  if (pad == nullptr) return kOtherOperator;
  if (pad->mode != Pad::Mode::constant) return "it does not pad with a constant";
  if (node.output()->rank() != 4 || !known_integers(*node.input(1))) return "it is no image";
  return unless_float_or_uint8(node);
}

std::vector<Dispatch> lower_pad(FusedCalls fused_calls, const CodegenContext& context) {
  const Node& node = fused_calls[0].node();
  const Shape pads = known_integers(*node.input(1)).value();
  Source source(context);
  for (int axis = 0; const char* name : {"PAD_N", "PAD_C", "PAD_Y", "PAD_X"}) {
    source.size(name, pads[axis++]);
  }
  source.argument("IN_N", node.input(0)->shape[0]);
  source.define("IN_C", node.input(0)->shape[1]);
  const Tensor fill = cast(make_scalar(node.as<Pad>()->fill), node.output()->dtype);
  source.define("FILL", literal(to_vector<float>(fill)[0]));
  return from_values(source, fused_calls[0], "pad");
}

Refusal refuse_grid_sample(const Node& node) {
  if (node.as<GridSample>() == nullptr) return kOtherOperator;
  return node.output()->rank() == 4 ? Refusal() : "it is no image";
}

std::vector<Dispatch> lower_grid_sample(FusedCalls fused_calls, const CodegenContext& context) {
  const GridSample& op = *fused_calls[0].node().as<GridSample>();
  Source source(context);
  add_image(source, "grid", fused_calls[0].call->inputs[1]);
  source.define("TAPS", op.filter == GridSample::Filter::cubic    ? 4
                        : op.filter == GridSample::Filter::linear ? 2
                                                                  : 1);
  source.define("ALIGNS_CORNERS", op.align_corners);
  source.define("IN_PIXELS", op.in_pixels);
  source.define("BORDER", static_cast<int>(op.outside));
  source.include("borders");
  return from_values(source, fused_calls[0], "grid_sample");
}

Refusal refuse_roi_align(const Node& node) {
  if (node.as<RoiAlign>() == nullptr) return kOtherOperator;
  const DType images = node.input(2)->dtype;
  return is_float(images) ? text("the regions' images are ", name_of(images))
                          : refuse_doubles_and_empties(node);
}

std::vector<Dispatch> lower_roi_align(FusedCalls fused_calls, const CodegenContext& context) {
  const Call& call = *fused_calls[0].call;
  const RoiAlign& op = *call.node->as<RoiAlign>();
  Source source(context);
  add_tensor(source, "regions", call.inputs[1], {{{0}, {1}}});
  add_tensor(source, "images", call.inputs[2], {{{0}}});
  source.may_fault("a region is too long, or its image is out of range");
  source.argument("IN_N", call.inputs[0].shape[0]);
  source.define("IMAGE_NUMBER", number_type(call.inputs[2].dtype));
  source.define("BIN_ROWS", op.rows);
  source.define("BIN_COLUMNS", op.columns);
  source.define("SAMPLES", literal(static_cast<float>(op.samples)));
  source.define("SCALE", literal(op.scale));
  source.define("HALF_PIXEL", op.half_pixel);
  source.define("LONGEST", literal(BinAxis::kLongest));
  source.define("MOST_SAMPLES", BinAxis::kMostSamples);
  return from_values(source, fused_calls[0], "roi_align");
}

}  // namespace

Dispatch finish_map(Source& source, const Descriptor& output) {
  add_output(source, output);
  source.define("CHANNELS_ARE_INNERMOST", has_channels_innermost(output));
  source.include("quads");
  source.include("map");
  return finish_items(source, count_quads(output));
}

const Kernel::Entry kElementwise = {"elementwise", Role::elementwise, refuse_elementwise,
                                    lower_elementwise};
const Kernel::Entry kReorder = {"reorder", Role::map, refuse_reorder, lower_elementwise};
const Kernel::Entry kPool = {"pool", Role::map, refuse_pool, lower_pool};
const Kernel::Entry kResize = {"resize", Role::map, refuse_resize, lower_resize};
const Kernel::Entry kResample = {"resample", Role::map, refuse_resample, lower_resample};
const Kernel::Entry kPad = {"pad", Role::map, refuse_pad, lower_pad};
const Kernel::Entry kGridSample = {"grid_sample", Role::map, refuse_grid_sample, lower_grid_sample};
const Kernel::Entry kRoiAlign = {"roi_align", Role::map, refuse_roi_align, lower_roi_align};

}  // namespace dwell::gpu
