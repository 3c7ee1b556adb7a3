#include "gpu/kernels/im2col.h"

#include <algorithm>
#include <utility>

#include "gpu/kernels/weights.h"
#include "ops/nn/conv.h"
#include "ops/rounding.h"
#include "ops/rules.h"

namespace dwell::gpu {

Im2col::Im2col(const Call& conv, const CodegenContext& context, const FusedCall* head)
    : node_(*conv.node),
      head_(head),
      type_(compute_type(conv.inputs[0], context)),
      unit_(4 * lanes_of(type_)),
      window_(node_.as<Conv>()->resolve(node_)),
      is_transposed_(node_.as<Conv>()->transposed),
      groups_(node_.as<Conv>()->groups),
      pieces_{{head != nullptr ? as_image(head->call->inputs[0], conv.inputs[0].shape)
                               : conv.inputs[0]}} {
  for (const int piece : node_.as<Conv>()->pieces) pieces_.push_back({conv.inputs[piece]});
  lay_out(can_load_units(context));
}

Im2col Im2col::pixels(const Call& conv, const CodegenContext& context) {
  Im2col im2col(conv, context);
  im2col.window_ = {};
  im2col.groups_ = 1;
  im2col.repeats_ = conv.outputs[0].shape[1] / conv.node->as<Conv>()->groups;
  im2col.lay_out(im2col.repeats_ == 1 && im2col.can_load_units(context) &&
                 conv.inputs[0].offset % im2col.unit_ == 0);
  return im2col;
}

Im2col Im2col::elements(const Call& conv, const CodegenContext& context) {
  Im2col im2col(conv, context);
  im2col.lay_out(false);
  return im2col;
}

Im2col Im2col::along_rows(const Call& conv, const CodegenContext& context) {
  Im2col im2col = elements(conv, context);
  im2col.window_[0] = {};
  return im2col;
}

Im2col Im2col::down_columns(const Call& conv, const CodegenContext& context,
                            const Descriptor& rows) {
  Im2col im2col(conv, context);
  im2col.joined_taps_ = std::exchange(im2col.window_[1], {}).size;
  im2col.pieces_ = {{rows}};
  im2col.lay_out(true);
  return im2col;
}

bool Im2col::can_load_units(const CodegenContext& context) const {
  return std::ranges::all_of(pieces_, [&](const Piece& piece) {
    Descriptor image = piece.image;
    const int64_t lead = image.block == 1 && groups_ == 1 ? image.offset % unit_ : 0;
    const int64_t end = round_up(image.offset + image.extent(), unit_) * 4 / lanes_of(type_);
    const Buffer& buffer = context.plan.buffers[image.buffer];
    image.offset -= lead;
    return type_of(image.dtype) == type_ && is_aligned(image, unit_) &&
           (groups_ == 1 || image.shape[1] / groups_ % unit_ == 0) &&
           (buffer.home != Buffer::Home::input || end <= buffer.bytes);
  });
}

void Im2col::lay_out(bool is_vector) {
  is_vector_ = is_vector;
  tap_depth_ = 0;
  for (Piece& piece : pieces_) {
    piece.column = tap_depth_;
    piece.lead = is_vector ? piece.image.offset % unit_ : 0;
    tap_depth_ += round_up(piece.lead + piece.image.shape[1] / groups_, is_vector ? unit_ : 1);
  }
  tap_depth_ *= repeats_;
}

bool Im2col::is_plain() const {
  return pieces_.size() == 1 && pieces_[0].lead == 0 && groups_ == 1 && !is_transposed_ &&
         window_ == WindowAxes();
}

// A stray byte meets a weight of zero and does no harm, but a stray float may be NaN.
bool Im2col::is_ragged() const {
  return type_ != Type::u8 && std::ranges::any_of(pieces_, [&](const Piece& piece) {
           return piece.lead != 0 || piece.image.shape[1] % unit_ != 0;
         });
}

int64_t Im2col::steps() const { return ceil_div(taps() * tap_depth_, 2 * unit_); }

Shape Im2col::columns() const {
  const int64_t inputs = node_.input(Conv::kWeights)->shape[1];
  Shape columns(taps() * tap_depth_, -1);
  for (int64_t first = 0; const Piece& piece : pieces_) {
    const int64_t channels = std::min(piece.image.shape[1] / groups_, inputs * joined_taps_);
    for (int64_t channel = 0; channel < channels; ++channel, ++first) {
      for (int64_t tap = 0; tap < taps(); ++tap) {
        columns[tap * tap_depth_ + piece.column + piece.lead + channel] =
            (first % inputs * taps() + tap) * joined_taps_ + first / inputs;
      }
    }
  }
  return columns;
}

double Im2col::element_instructions() const {
  constexpr double kRead = 4;
  constexpr double kQuantize = 7;
  return static_cast<double>(unit_) * (kRead + (head_ != nullptr ? kQuantize : 0));
}

std::string Im2col::element() const {
  const char* const number = "read_element(tensor, type, index)";
  if (head_ == nullptr) return type_ == Type::u8 ? "tensor[index]" : number;
  const auto [scale, zero_point] = per_tensor(*head_->node().output());
  return head_->node().as<Elementwise>()->divides
             ? text("quantize(", number, ", ", literal(scale), ", ", literal(1 / scale), ", ",
                    zero_point, ")")
             : text("to_byte(times(", number, ", ", literal(1 / scale), "), ", zero_point,
                    ", 0, 255)");
}

void Im2col::add_locators(Source& source) const {
  std::string places = repeats_ > 1 ? text("  c = (uint)c / ", repeats_, ";\n") : "";
  std::string lanes;
  for (size_t index = 0; index < pieces_.size(); ++index) {
    const Piece& piece = pieces_[index];
    const std::string name = text("piece", index);
    Descriptor image = piece.image;
    image.offset -= piece.lead;
    add_image(source, name, image);
    // Choosing among addresses, and then loading once, keeps a warp together.
    const std::string condition = index > 0 ? text("  if (c >= ", piece.column, ") ") : "  ";
    const std::string at = text(name, "_at(a, n, c - ", piece.column, ", y, x)");
    places += text(condition, "tensor = a.", name, ", type = ", name, "_TYPE, index = ", at, ";\n");
    const int64_t first = piece.column + piece.lead;
    lanes += text(condition, "first = ", first, ", end = ", first + image.shape[1], ";\n");
  }
  source.write(
      "INLINE ", is_vector_ ? "GLOBAL const uint* locate_unit" : "Sum input_element",
      "(const Args a, int n, int c, int y, int x) {\n",
      "  GLOBAL const uchar* tensor;\n  int type, index;\n", places, "  return ",
      is_vector_ ? "(GLOBAL const uint*)(tensor + (long)index * SIZE_OF(TYPE))" : element(),
      ";\n}\n");
  source.write("INLINE uint lanes_of_unit(int c) {\n  int first, end;\n", lanes,
               "  return lanes_below(end - c) & ~lanes_below(first - c);\n}\n");
}

void Im2col::add_to(Source& source) const {
  const Extents& shape = pieces_[0].image.shape;
  for (int index = 0; const WindowAxis& axis : window_) {
    const std::string suffix = index++ == 0 ? "_Y" : "_X";
    source.define("TAPS" + suffix, axis.size);
    source.define("TAP_STRIDE" + suffix, axis.stride);
    source.define("DILATION" + suffix, axis.dilation);
    source.size("TAP_PAD" + suffix, axis.pad_begin);
  }
  source.size("SOURCE_H", shape[2]);
  source.size("SOURCE_W", shape[3]);
  source.define("SOURCE_C", shape[1]);
  source.define("TAP_DEPTH", tap_depth_);
  source.define("FILL", padding_of(node_));
  source.define("IS_VECTOR", is_vector_);
  source.define("HAS_RUNS", has_runs());
  source.define("IS_TRANSPOSED", is_transposed_);
  source.define("IS_POINTWISE", window_ == WindowAxes());
  source.define("IS_RAGGED", is_vector_ && is_ragged());
  const bool has_head = is_vector_ && head_ != nullptr;
  source.define("HAS_HEAD", has_head);
  if (has_head) Epilogue(source, "head", type_).from_input(*head_);
  add_locators(source);
  source.include("im2col");
}

bool is_plain_quantization(const FusedCall& fused) {
  // Within these, no step of `quantize` in prelude.cl leaves the normal numbers.
  constexpr float kLeastScale = 0x1p-60F;
  constexpr float kLargestScale = 0x1p60F;
  const auto* elementwise = fused.node().as<Elementwise>();
  if (elementwise == nullptr || !elementwise->program.empty() || !fused.followers.empty() ||
      !elementwise->output_quantization || is_8bit(fused.call->inputs[0].dtype)) {
    return false;
  }
  const float scale = elementwise->output_quantization->scales[0];
  return scale >= kLeastScale && scale <= kLargestScale;
}

}  // namespace dwell::gpu
