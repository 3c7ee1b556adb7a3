#include "vision/task/decoding.h"

#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "graph/shape.h"

namespace dwell::vision {
namespace {

bool fits(const Decoder& decoder, DecodeRequest& request) {
  request.extra = decoder.extra;
  return (request.framing != nullptr || !decoder.layout->needs_frame) &&
         decoder.layout->fits(request);
}

std::string outputs_text(const DecodeRequest& request) {
  constexpr size_t kMostShown = 6;
  std::string shapes;
  for (const Tensor& output : request.outputs.first(std::min(request.outputs.size(), kMostShown))) {
    shapes += (shapes.empty() ? "" : ", ") + to_string(output.shape());
  }
  return shapes + (request.outputs.size() > kMostShown ? " and more" : "");
}

std::string misfit_text(const Decoder& decoder, const DecodeRequest& request) {
  std::string takes(decoder.layout->description);
  if (decoder.extra == Extra::mask)
    takes += ", each with a weight for each prototype of another output";
  if (decoder.extra == Extra::angle) takes += ", each with an angle";
  if (decoder.extra == Extra::keypoints) {
    takes += ", each with 2 or 3 values for each keypoint (give `keypoints` if both would fit)";
  }
  return text("the decoder '", decoder.name, "' does not fit the outputs: it takes ", takes,
              ", but the model gives ", outputs_text(request),
              request.head.classes > 0 ? text(" for ", request.head.classes, " classes") : "");
}

/// For one image, without elements. Nothing if a size other than the batch's is free.
std::optional<std::vector<Tensor>> declared_outputs(const Model& model) {
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : model.outputs()) {
    Shape shape;
    for (const Dimension& dimension : output.shape) {
      const int64_t* const size = std::get_if<int64_t>(&dimension);
      if (size == nullptr && (!shape.empty() || output.shape.size() == 1)) return std::nullopt;
      shape.push_back(size != nullptr ? *size : 1);
    }
    outputs.emplace_back(output.dtype, std::move(shape), nullptr);
  }
  return outputs;
}

}  // namespace

void Decoding::check_shapes() const {
  if (!recipe_.image_input) return;
  const TensorInfo& input = model_.inputs()[*recipe_.image_input];
  const auto outputs = declared_outputs(model_);
  if (!outputs || has_free_sides(input) || !takes_image(input)) return;
  const Framing framing(input, {1, 1}, "stretch");
  DecodeRequest request = request_for(*outputs, &framing);
  const auto may_be_certain = [&](const Decoder& decoder) {
    return decoder.layout->is_certain != nullptr && fits(decoder, request);
  };
  if (stated_decoder(request) == nullptr && std::ranges::none_of(decoder_list(), may_be_certain)) {
    ask_for_decoder(request);
  }
}

Answer Decoding::decode(std::vector<Tensor> outputs, const Framing* framing) const {
  DecodeRequest request = request_for(outputs, framing);
  const Decoder* decoder = stated_decoder(request);
  if (decoder == nullptr) {
    const auto found = std::ranges::find_if(decoder_list(), [&](const Decoder& each) {
      return each.layout->is_certain != nullptr && fits(each, request) &&
             each.layout->is_certain(request);
    });
    if (found == decoder_list().end()) ask_for_decoder(request);
    decoder = &*found;
  }
  request.score = recipe_.score.value_or(decoder->conventions.score);
  request.overlap = recipe_.overlap.value_or(decoder->conventions.overlap);
  Decoded decoded = decoder->layout->decode(request);
  name_classes(decoded);
  decoded.answer.decoder = decoder->name;
  decoded.answer.outputs = std::move(outputs);
  return std::move(decoded.answer);
}

DecodeRequest Decoding::request_for(std::span<const Tensor> outputs, const Framing* framing) const {
  return {.outputs = outputs,
          .infos = model_.outputs(),
          .framing = framing,
          .head = recipe_.head,
          .is_labelled = [this](int64_t classes) { return labels_for(classes).has_value(); },
          .max_boxes = recipe_.max_boxes,
          .top = recipe_.top};
}

const Decoder* Decoding::stated_decoder(DecodeRequest& request) const {
  for (const Decoder* decoder : recipe_.decoders) {
    if (fits(*decoder, request)) return decoder;
  }
  if (!recipe_.is_named) return nullptr;
  const Decoder& named = *recipe_.decoders.front();
  require<InputError>(request.framing != nullptr || !named.layout->needs_frame, "the decoder '",
                      named.name, "' needs an input that is an image");
  fail<InputError>(misfit_text(named, request));
}

void Decoding::ask_for_decoder(DecodeRequest& request) const {
  std::string names;
  bool is_likely = false;
  for (const Decoder& decoder : decoder_list()) {
    if (!fits(decoder, request)) continue;
    names += text(names.empty() ? "" : ", ", decoder.name);
    // Any picture fits the one, and anything at all the other.
    is_likely = is_likely || (decoder.name != "class-map" && decoder.name != "raw");
  }
  throw DecoderNeeded(text("neither the model's file nor its outputs, ", outputs_text(request),
                           ", say how to decode them. These decoders fit: ", names),
                      is_likely);
}

const std::optional<Labels>& Decoding::labels_for(int64_t classes) const {
  const std::scoped_lock lock(mutex_);
  const auto found = fitted_labels_.find(classes);
  if (found != fitted_labels_.end()) return found->second;
  return fitted_labels_.emplace(classes, recipe_.labels.fitted_to(classes)).first->second;
}

void Decoding::name_classes(Decoded& decoded) const {
  Answer& answer = decoded.answer;
  const Labels& all = recipe_.labels;
  const Labels* labels = &all;
  int64_t skipped = 0;
  if (decoded.classes > 0) {
    const std::optional<Labels>& fitted = labels_for(decoded.classes);
    require<InputError>(fitted || !recipe_.has_given_labels, "the model scores ", decoded.classes,
                        " classes, but ", all.source(), " names ", all.size(),
                        "; look for a missing or extra line, or a missing background");
    if (!fitted) return;
    labels = &*fitted;
  } else if (answer.boxes) {
    skipped = all.skipped_by_detector(decoded.has_background || recipe_.head.classes > 0);
  }
  const auto name = [&](auto& entries) {
    for (ClassScore& entry : entries) entry.label = labels->of(entry.index + skipped);
  };
  name(answer.top);
  if (answer.boxes) name(*answer.boxes);
  if (answer.class_map) name(answer.class_map->shares);
}

}  // namespace dwell::vision
