#include "vision/task/feeding.h"

#include <array>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "graph/shape.h"
#include "inspect/queries.h"
#include "platform/pages.h"

namespace dwell::vision {
namespace {

constexpr int64_t kMostIdleBytes = 128 << 20;

/// Heads each block of inputs, and says which bars its first image has. A stream's frames all have
/// the same, and they are 44% of a square input for 1080p.
struct alignas(64) PaintedBars {
  std::array<int64_t, 6> sides{};
};

PaintedBars bars_of(const Framing& framing) {
  const Side& down = framing.down;
  const Side& across = framing.across;
  return {{down.size, down.bar(), down.shown(), across.size, across.bar(), across.shown()}};
}

std::shared_ptr<void> make_block(int64_t bytes) {
  std::shared_ptr<void> block = map_pages(bytes);
  new (block.get()) PaintedBars();
  return block;
}

/// Bytes span the range of pixels, and plain integers can hold nothing finer.
bool takes_pixels(const TensorInfo& input) {
  if (input.dtype == DType::u8 || input.dtype == DType::i8) return true;
  return !input.quantization && (input.dtype == DType::i32 || input.dtype == DType::i64);
}

/// A fixed first axis could also be time, or the two eyes of a stereo camera. A decoder rules that
/// out.
TensorInfo target_of(const TensorInfo& input, const Recipe& recipe) {
  return recipe.decoders.empty() ? input : one_image_of(input);
}

Preprocessor preprocessor_for(const TensorInfo& target, const PreprocessOptions& pixels) {
  Preprocessor preprocessor(target, pixels);
  if (pixels.mean.empty() && pixels.std.empty() && !takes_pixels(target)) {
    throw StatisticsNeeded(text("the model's file does not say how to normalise pixels for input '",
                                printable(target.name), "'"));
  }
  return preprocessor;
}

}  // namespace

Feeding::Feeding(Model model, size_t input, const Recipe& recipe)
    : model_(std::move(model)),
      target_(target_of(model_.inputs()[input], recipe)),
      fit_(recipe.pixels.fit),
      size_(recipe.pixels.size),
      stride_(size_.empty() ? 0 : recipe.stride),
      preprocessor_(preprocessor_for(target_, recipe.pixels)),
      blocks_(make_block, kMostIdleBytes) {
  constexpr int64_t kLongestStride = 1024;
  if (const Dimension& batch = model_.inputs()[input].shape[0]; batch != target_.shape[0]) {
    fewest_images_ = std::get<int64_t>(batch);
  }
  const TensorInfo largest = with_size(target_, size_);
  // This also checks the name of the fit.
  const Framing framing(largest, {1, 1}, fit_);
  const auto is_free = [&](const Side& side) {
    return std::holds_alternative<std::string>(target_.shape[side.axis]);
  };
  if (stride_ <= 0 || stride_ > kLongestStride || !is_free(framing.down) ||
      !is_free(framing.across)) {
    target_ = largest;
    stride_ = 0;
  }
}

Framing Feeding::place(const Crop& crop) const {
  if (stride_ == 0) return {has_free_sides(target_) ? target_for(crop) : target_, crop, fit_};
  // The bars shrink to less than a stride, and the frame keeps the size that it had between them.
  Framing framing(with_size(target_, size_), crop, fit_);
  for (Side* side : {&framing.down, &framing.across}) {
    framing.shape[side->axis] = side->size = round_up(side->resized, stride_);
    side->offset = (side->size - side->resized) / 2;
  }
  return framing;
}

TensorInfo Feeding::target_for(const Crop& crop) const {
  constexpr size_t kMostSizes = 1024;
  const std::pair key(crop.height, crop.width);
  {
    const std::scoped_lock lock(mutex_);
    const auto found = sized_targets_.find(key);
    if (found != sized_targets_.end()) return found->second;
  }
  TensorInfo sized = sized_input(model_, target_, crop.height, crop.width);
  const std::scoped_lock lock(mutex_);
  if (sized_targets_.size() == kMostSizes) sized_targets_.clear();
  sized_targets_.emplace(key, sized);
  return sized;
}

Tensor Feeding::make_input(const Pixels& pixels, std::span<const Framing> framings) const {
  const auto image_bytes =
      static_cast<int64_t>(element_count(framings[0].shape) * size_of(target_.dtype));
  const auto block = std::make_shared<BlockPool::Lease>(
      blocks_.borrow(int64_t{sizeof(PaintedBars)} + image_bytes * std::ssize(framings)));
  auto* const painted = static_cast<PaintedBars*>(block->data());
  auto* const images = reinterpret_cast<std::byte*>(painted + 1);
  if (const PaintedBars bars = bars_of(framings[0]); painted->sides != bars.sides) {
    *painted = {};
    preprocessor_.paint_bars(framings[0], images);
    *painted = bars;
  }
  preprocessor_.fill_between_bars(pixels, framings[0], images);
  for (int64_t image = 1; image < std::ssize(framings); ++image) {
    preprocessor_.fill(pixels, framings[image], images + image * image_bytes);
  }
  return {target_.dtype, input_shape(framings), {block, images}};
}

FramedInput Feeding::feed(const Frame& frame) const {
  const std::vector framings(fewest_images_, place(Crop(frame)));
  return {make_input(Pixels(frame), framings), framings.front()};
}

bool takes_batches(const Model& model) {
  if (model.inputs().size() != 1) return false;
  const std::vector<Dimension>& shape = model.inputs()[0].shape;
  return shape.size() == 4 && std::holds_alternative<std::string>(shape[0]) &&
         keeps_images_apart(model);
}

Shape input_shape(std::span<const Framing> framings) {
  return framings.size() == 1 ? framings[0].shape : framings[0].batch_shape(std::ssize(framings));
}

std::vector<Tensor> outputs_of_image(std::span<const Tensor> outputs, size_t image, size_t images) {
  if (images == 1) return {outputs.begin(), outputs.end()};
  std::vector<Tensor> shares;
  for (const Tensor& output : outputs) {
    Shape shape = output.shape();
    require<InputError>(!shape.empty() && std::cmp_equal(shape[0], images), "an output of ",
                        to_string(shape), " does not start with the batch of ", images, " images");
    shape[0] = 1;
    const auto owner = std::make_shared<Tensor>(output);
    void* const start =
        static_cast<std::byte*>(owner->data()) + output.byte_size() / images * image;
    shares.emplace_back(output.dtype(), std::move(shape), std::shared_ptr<void>(owner, start));
  }
  return shares;
}

}  // namespace dwell::vision
