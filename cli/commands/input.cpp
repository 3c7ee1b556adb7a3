#include "commands/input.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "data/files.h"
#include "data/npy.h"
#include "dwell/error.h"
#include "inspect/real_values.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

/// Feature pyramids halve an image five times, and their levels must line up again.
constexpr int kPyramidStride = 32;

bool is_named(const Dimension& dimension) { return std::holds_alternative<std::string>(dimension); }

bool accepts(const Model& model, const Shape& shape) {
  try {
    model.explain({{model.inputs().front().name, shape}});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Shape with_rounded_sides(const TensorInfo& input, const Framing& framing) {
  Shape shape = framing.shape;
  for (const Side& side : {framing.down, framing.across}) {
    if (!is_named(input.shape[side.axis])) continue;
    const int64_t strides = (side.size + kPyramidStride / 2) / kPyramidStride;
    shape[side.axis] = kPyramidStride * std::max<int64_t>(strides, 1);
  }
  return shape;
}

bool has_statistics(const PreprocessOptions& pixels) {
  return !pixels.mean.empty() || !pixels.std.empty();
}

/// Bytes span the range of pixels, and plain integers can hold nothing finer.
bool takes_pixels(const TensorInfo& input) {
  if (input.dtype == DType::u8 || input.dtype == DType::i8) return true;
  return !input.quantization && (input.dtype == DType::i32 || input.dtype == DType::i64);
}

Tensor normalized(const Image& photo, const Metadata& metadata, const TensorInfo& target,
                  PreprocessOptions pixels) {
  const bool is_users = has_statistics(pixels);
  if (!is_users) {
    pixels.mean.assign(metadata.mean.begin(), metadata.mean.end());
    pixels.std.assign(metadata.std.begin(), metadata.std.end());
  }
  if (!has_statistics(pixels) && !takes_pixels(target)) {
    throw NormalizationError(
        "the model's file does not say how to normalise pixels for input '" +
        printable(target.name) +
        "'. Give what it was trained on:\n"
        "  0 to 1                 --std 255\n"
        "  -1 to 1                --mean 127.5 --std 127.5\n"
        "  ImageNet statistics    --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375\n"
        "  raw pixels, 0 to 255   --mean 0 --std 1");
  }
  try {
    return preprocess({photo.pixels.get(), photo.height, photo.width}, target, pixels);
  } catch (const InputError& error) {
    // The sizes have been checked, so the cause lies in the options.
    const char* const origin = is_users ? "--mean and --std: " : "without --mean and --std: ";
    throw NormalizationError(origin + std::string(error.what()));
  }
}

Input from_photo(Image photo, const Model& model, TensorInfo target,
                 const PreprocessOptions& pixels) {
  Input input;
  Framing framing(target, photo.height, photo.width, pixels.fit);
  if (has_free_sides(target) && model.inputs().size() == 1 && !accepts(model, framing.shape)) {
    const Shape rounded = with_rounded_sides(target, framing);
    if (accepts(model, rounded)) {
      input.note = "the model cannot take " + shape_text(framing.shape) + ", so resizing to " +
                   shape_text(rounded);
      target.shape.assign(rounded.begin(), rounded.end());
      framing = Framing(target, photo.height, photo.width, pixels.fit);
    }
  }
  input.tensor = normalized(photo, model.metadata(), target, pixels);
  input.photo = std::move(photo);
  input.framing = std::move(framing);
  return input;
}

Input from_array(Tensor array, const TensorInfo& target) {
  if (array.dtype() != DType::f64 || target.dtype != DType::f32) return {std::move(array)};
  Tensor narrowed(DType::f32, array.shape());
  store_real_values(real_values(array, std::nullopt), std::nullopt, narrowed);
  return {.tensor = std::move(narrowed), .note = "converting float64 to float32"};
}

}  // namespace

bool has_free_sides(const TensorInfo& input) {
  return std::ranges::any_of(std::views::reverse(input.shape) | std::views::take(3), is_named);
}

Input read_input(const std::filesystem::path& path, const Model& model, size_t index,
                 const PreprocessOptions& pixels) {
  const std::string bytes = read_file(path);
  const TensorInfo& target = model.inputs()[index];
  if (std::optional<Image> photo = decode_image(bytes)) {
    return from_photo(std::move(*photo), model, target, pixels);
  }
  if (!is_npy(bytes)) throw InputError("not a " + kInputKinds + " file");
  Input input = from_array(decode_npy(bytes), target);
  if (has_statistics(pixels) || pixels.bgr) {
    if (!input.note.empty()) input.note += "; ";
    input.note += "mean, std and channel order apply to photos, not to arrays";
  }
  return input;
}

}  // namespace dwell::cli
