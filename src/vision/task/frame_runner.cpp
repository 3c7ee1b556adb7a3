#include "vision/task/frame_runner.h"

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "inspect/queries.h"
#include "runtime/compiled_model.h"
#include "vision/task/gpu_preprocessor.h"

namespace dwell::vision {
namespace {

/// More would take memory, and gain no speed.
constexpr size_t kLargestBatch = 64;

size_t frame_input_of(const Model& model, const Recipe& recipe,
                      const std::map<std::string, Tensor>& others) {
  require<InputError>(recipe.image_input.has_value(),
                      "the model has no input with the shape of an image");
  for (size_t index = 0; const TensorInfo& input : model.inputs()) {
    require<InputError>(index++ == *recipe.image_input || others.contains(input.name),
                        "the frame feeds input '", model.inputs()[*recipe.image_input].name,
                        "', so input '", input.name, "' must be given among the other inputs");
  }
  return *recipe.image_input;
}

}  // namespace

FrameRunner::FrameRunner(Model model, const Recipe& recipe,
                         const std::map<std::string, Tensor>& other_inputs)
    : model_(std::move(model)),
      input_(frame_input_of(model_, recipe, other_inputs)),
      feeding_(model_, input_, recipe),
      largest_batch_(takes_batches(model_) ? kLargestBatch : feeding_.fewest_images()),
      is_on_gpu_(is_gpu(CompiledModel::of(model_).backend())) {
  for (const TensorInfo& input : model_.inputs()) {
    const auto given = other_inputs.find(input.name);
    inputs_.push_back(given != other_inputs.end() ? given->second : Tensor());
  }
  // A model whose sizes depend on values takes its inputs only from the host.
  const Backend& backend = CompiledModel::of(model_).backend();
  if (backend.device->cuda_index() >= 0 && !is_sized_by_values(model_)) {
    gpu_ =
        std::make_unique<GpuPreprocessor>(gpu::open_driver(backend.name), feeding_.preprocessor());
  }
}

FrameRunner::~FrameRunner() = default;

std::vector<ImageOutputs> FrameRunner::run(const Frame& frame, std::span<const Crop> crops,
                                           const RunOptions& options) const {
  require<InputError>(options.out.empty(), "a task makes its own outputs, and takes no `out`");
  const Clock::time_point start = Clock::now();
  const Pixels pixels(frame);
  std::vector<ImageOutputs> results;
  while (results.size() < crops.size()) {
    std::vector<Framing> batch = next_batch(crops.subspan(results.size()));
    const size_t wanted = batch.size();
    // A GPU compiles kernels for each size of batch, so it gets only a few sizes.
    const size_t padded = is_on_gpu_ ? std::min(std::bit_ceil(wanted), largest_batch_) : wanted;
    batch.resize(std::max(padded, feeding_.fewest_images()), Framing(batch.back()));
    const std::vector<Tensor> outputs = run_batch(pixels, batch, options, start);
    for (size_t image = 0; image < wanted; ++image) {
      results.push_back({batch[image], outputs_of_image(outputs, image, batch.size())});
    }
  }
  return results;
}

std::vector<Framing> FrameRunner::next_batch(std::span<const Crop> crops) const {
  std::vector<Framing> batch;
  for (const Crop& crop : crops.first(std::min(crops.size(), largest_batch_))) {
    Framing framing = feeding_.place(crop);
    if (!batch.empty() && framing.shape != batch.front().shape) break;
    batch.push_back(std::move(framing));
  }
  return batch;
}

std::vector<Tensor> FrameRunner::run_batch(const Pixels& pixels, std::span<const Framing> batch,
                                           RunOptions options, Clock::time_point start) const {
  const auto timeout = options.timeout;
  const auto with_time_left = [&]() -> const RunOptions& {
    if (timeout) options.timeout = *timeout - (Clock::now() - start);
    return options;
  };
  std::vector<Tensor> inputs = inputs_;
  if (!gpu_) {
    inputs[input_] = feeding_.make_input(pixels, batch);
    return model_(inputs, with_time_left());
  }
  GpuPreprocessor::Turn turn(*gpu_, with_time_left());
  const gpu::Address images = turn.preprocess(pixels, batch);
  inputs[input_] = Tensor::borrow(model_.inputs()[input_].dtype, input_shape(batch), images.memory)
                       .on_cuda(gpu_->driver().cuda_index());
  std::vector<Tensor> outputs = model_(inputs, with_time_left());
  for (Tensor& output : outputs) {
    if (output.is_on_cuda()) output = turn.fetch({output.data()}, output.dtype(), output.shape());
  }
  return outputs;
}

}  // namespace dwell::vision
