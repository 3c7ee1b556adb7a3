#include "vision/task/recipe.h"

#include <algorithm>

#include "base/errors.h"
#include "vision/task/file_hints.h"

namespace dwell::vision {
namespace {

void check_options(const Model& model, const TaskOptions& options) {
  for (const auto& [name, share] :
       {std::pair("score", options.score), {"overlap", options.overlap}}) {
    require<InputError>(!share || (*share >= 0 && *share <= 1), name, " must be from 0 to 1, not ",
                        share.value_or(0));
  }
  for (const auto& [name, count] : {std::pair("max_boxes", options.max_boxes),
                                    {"top", options.top},
                                    {"keypoints", options.keypoints.value_or(1)}}) {
    require<InputError>(count > 0, name, " must be positive, not ", count);
  }
  for (const auto& given : options.inputs) {
    require<InputError>(std::ranges::count(model.inputs(), given.first, &TensorInfo::name) > 0,
                        "the model has no input '", given.first, "'");
  }
}

std::optional<size_t> find_image_input(const Model& model, const TaskOptions& options) {
  // An attention mask of [batch, height, width] can pass for a grey image.
  for (const size_t rank : {4, 3}) {
    for (size_t index = 0; index < model.inputs().size(); ++index) {
      TensorInfo input = model.inputs()[index];
      if (input.shape.size() != rank || options.inputs.contains(input.name)) continue;
      if (takes_image(one_image_of(std::move(input)))) return index;
    }
  }
  return std::nullopt;
}

/// A caller who names the decoder can do without a description that is damaged.
FileHints hints_for(const Model& model, const TaskOptions& options, const TensorInfo& input) {
  try {
    return read_hints(model, model.metadata(), input);
  } catch (const ModelError& error) {
    require(!options.decoder.empty(), error.what(), "; name a decoder to do without it");
    Metadata plain = model.metadata();
    plain.properties.clear();
    return read_hints(model, plain, input);
  }
}

template <class Values>
Values first_given(const Values& preferred, const Values& next, const Values& last = {}) {
  if (!preferred.empty()) return preferred;
  return next.empty() ? last : next;
}

PreprocessOptions settle_pixels(const TaskOptions& given, const TaskOptions& file,
                                const Conventions& family, const TensorInfo& input) {
  PreprocessOptions pixels{
      .fit = first_given(given.fit, file.fit,
                         std::string(family.fit.empty() ? "stretch" : family.fit)),
      .filter = first_given(given.filter, file.filter, std::string(family.filter)),
      .mean = given.mean,
      .std = given.std,
      .bgr = given.bgr.value_or(family.bgr),
      .pad = first_given(given.pad, file.pad, {family.pad}),
      .size = first_given(given.size, file.size)};
  const auto has_statistics = [&] { return !pixels.mean.empty() || !pixels.std.empty(); };
  // Plain bytes cannot hold normalised pixels, so such a model has the arithmetic inside.
  if (has_statistics() || (input.dtype == DType::u8 && !input.quantization)) return pixels;
  pixels.mean = file.mean;
  pixels.std = file.std;
  if (has_statistics()) return pixels;
  pixels.mean.assign(family.mean.begin(), family.mean.end());
  pixels.std.assign(family.std.begin(), family.std.end());
  return pixels;
}

}  // namespace

Recipe::Recipe(const Model& model, const TaskOptions& options, std::optional<Labels> given_labels)
    : image_input(find_image_input(model, options)),
      has_given_statistics(!options.mean.empty() || !options.std.empty()),
      is_named(!options.decoder.empty()),
      max_boxes(options.max_boxes),
      top(options.top) {
  check_options(model, options);
  const TensorInfo input = image_input ? one_image_of(model.inputs()[*image_input]) : TensorInfo();
  FileHints file = hints_for(model, options, input);
  // A classifier is no YOLO, whatever wrote its file.
  if (is_shaped_like_classifier(model)) {
    std::erase_if(file.decoders, [](const Decoder* each) { return each->layout->needs_frame; });
  }
  decoders = is_named ? std::vector{&decoder_named(options.decoder)} : file.decoders;
  const Conventions family = decoders.empty() ? Conventions() : decoders.front()->conventions;
  // A file that is wrong about the family is wrong about its frames too.
  if (!file.decoders.empty() && !family.fit.empty() &&
      std::ranges::count(file.decoders, decoders.front()) == 0) {
    file.options.fit.clear();
    file.options.filter.clear();
  }
  pixels = settle_pixels(options, file.options, family, input);
  known_pixels = settle_pixels({}, file.options, family, input);
  if (options.size.empty() && pixels.fit == "letterbox") stride = file.stride;
  score = options.score ? options.score : file.options.score;
  overlap = options.overlap ? options.overlap : file.options.overlap;

  head = file.head;
  if (is_named) head.has_pixels = head.ends_in_cells = false;
  if (options.keypoints) {
    head.keypoints = *options.keypoints;
    head.keypoint_values = 0;
  }
  if (!given_labels && !options.labels.empty()) given_labels = Labels(options.labels);
  has_given_labels = given_labels.has_value();
  if (given_labels) {
    labels = std::move(*given_labels);
  } else {
    labels = head.classes > 0 ? Labels::exactly(file.options.labels) : Labels(file.options.labels);
  }
  if (is_named && decoders.front()->extra == Extra::keypoints && head.classes == 0) {
    head.classes = static_cast<int64_t>(labels.size());
  }
}

}  // namespace dwell::vision
