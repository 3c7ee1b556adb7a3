#include "dwell/preprocess.h"

#include "base/errors.h"
#include "base/out_of_memory.h"
#include "graph/shape.h"
#include "vision/preprocessor.h"

namespace dwell {
namespace {

Tensor result_for(DType dtype, const Shape& shape, const std::optional<Tensor>& out) {
  if (!out) return {dtype, shape};
  require<InputError>(!out->is_on_cuda(), "out must be in the host's memory");
  require<InputError>(out->dtype() == dtype && out->shape() == shape, "out must be ",
                      name_of(dtype), " ", to_string(shape), ", not ", name_of(out->dtype()), " ",
                      to_string(out->shape()));
  return *out;
}

Tensor fit_frame(const Frame& frame, const TensorInfo& input, const PreprocessOptions& options) {
  const vision::Pixels pixels(frame);
  const TensorInfo target = with_size(input, options.size);
  const vision::Preprocessor preprocessor(target, options);
  if (!options.regions) {
    const Framing framing(target, Crop(frame), options.fit);
    Tensor image = result_for(target.dtype, framing.shape, options.out);
    preprocessor.fill(pixels, framing, image.data());
    return image;
  }

  require<InputError>(!has_free_sides(target), "input '", target.name,
                      "' has a free side, so regions need a size to make one batch");
  const Framing whole(target, Crop(frame), options.fit);
  std::vector<Framing> framings;
  for (const Corners& region : *options.regions) {
    framings.emplace_back(target, Crop(frame, region), options.fit);
  }
  Tensor batch = result_for(target.dtype, whole.batch_shape(std::ssize(framings)), options.out);
  for (auto* image = static_cast<std::byte*>(batch.data()); const Framing& framing : framings) {
    preprocessor.fill(pixels, framing, image);
    image += batch.byte_size() / framings.size();
  }
  return batch;
}

}  // namespace

Tensor preprocess(const Frame& frame, const TensorInfo& target, const PreprocessOptions& options) {
  return report_out_of_memory([&] { return fit_frame(frame, target, options); });
}

}  // namespace dwell
