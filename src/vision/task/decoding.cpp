#include "vision/task/decoding.h"

#include <algorithm>
#include <mutex>

#include "base/errors.h"
#include "graph/shape.h"
#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

/// For outputs that fit the decoder.
std::string_view objection_to(const Decoder& decoder, const DecodeRequest& request) {
  return decoder.layout->objection != nullptr ? decoder.layout->objection(request) : "";
}

bool suits(const Decoder& decoder, DecodeRequest& request, bool has_values) {
  return fits(decoder, request) && (!has_values || objection_to(decoder, request).empty());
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

}  // namespace

void Decoding::check_shapes() const {
  if (!recipe_.image_input) return;
  const TensorInfo& input = model_.inputs()[*recipe_.image_input];
  const auto outputs = declared_outputs(model_);
  if (!outputs || has_free_sides(input) || !takes_image(input)) return;
  const Framing framing(input);
  DecodeRequest request = request_for(*outputs, &framing);
  const auto may_be_certain = [&](const Decoder& decoder) {
    return decoder.layout->is_certain != nullptr && fits(decoder, request);
  };
  if (stated_decoder(request, /*has_values=*/false) == nullptr &&
      std::ranges::none_of(decoder_list(), may_be_certain)) {
    ask_for_decoder(request, /*has_values=*/false);
  }
}

bool Decoding::needs_framing(std::span<const Tensor> outputs, const Framing& framing) const {
  DecodeRequest request = request_for(outputs, &framing);
  return !recipe_.decoders.empty() || fits(decoder_named("ssd"), request) ||
         fits(decoder_named("ssd-tflite"), request);
}

Answer Decoding::decode(std::vector<Tensor> outputs, const Framing* framing,
                        std::string_view* doubt) const {
  DecodeRequest request = request_for(outputs, framing);
  const Decoder* decoder = stated_decoder(request, /*has_values=*/true);
  if (decoder == nullptr) decoder = &certain_decoder(request);
  request.score = recipe_.score.value_or(decoder->conventions.score);
  request.overlap = recipe_.overlap.value_or(decoder->conventions.overlap);
  Decoded decoded = decoder->layout->decode(request);
  name_classes(decoded);
  if (doubt != nullptr) *doubt = decoded.doubt;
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

const Decoder* Decoding::stated_decoder(DecodeRequest& request, bool has_values) const {
  request.is_stated = true;
  for (const Decoder* decoder : recipe_.decoders) {
    if (suits(*decoder, request, has_values)) return decoder;
  }
  if (!recipe_.is_named) {
    request.is_stated = false;
    return nullptr;
  }
  const Decoder& named = *recipe_.decoders.front();
  require<InputError>(request.framing != nullptr || !named.layout->needs_frame, "the decoder '",
                      named.name, "' needs an input that is an image");
  if (!fits(named, request)) fail<InputError>(misfit_text(named, request));
  fail<InputError>("the decoder '", named.name,
                   "' does not fit the outputs: ", objection_to(named, request));
}

const Decoder& Decoding::certain_decoder(DecodeRequest& request) const {
  const Decoder* const earlier = recognised_;
  if (earlier != nullptr && suits(*earlier, request, /*has_values=*/true)) return *earlier;
  for (const Decoder& decoder : decoder_list()) {
    if (decoder.layout->is_certain != nullptr && suits(decoder, request, /*has_values=*/true) &&
        decoder.layout->is_certain(request)) {
      recognised_ = &decoder;
      return decoder;
    }
  }
  ask_for_decoder(request, /*has_values=*/true);
}

void Decoding::ask_for_decoder(DecodeRequest& request, bool has_values) const {
  request.is_stated = true;
  // Beside other outputs, a vector is most often a detector's scores.
  const bool is_one_vector = request.outputs.size() == 1 && is_vector(request.outputs[0].shape());
  std::string names;
  bool is_likely = false;
  for (const Decoder& decoder : decoder_list()) {
    const bool reads_vector = decoder.layout == &kClasses || decoder.layout == &kEmbedding;
    if ((reads_vector && !is_one_vector) || !suits(decoder, request, has_values)) continue;
    names += text(names.empty() ? "" : ", ", decoder.name);
    // Any picture fits the one, and anything at all the other.
    is_likely = is_likely || (decoder.name != "class-map" && decoder.name != "raw");
  }
  throw DecoderNeeded(text("neither the model's file nor its outputs, ", outputs_text(request),
                           ", say how to decode them. These decoders fit, if the model is of that "
                           "family: ",
                           names),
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
