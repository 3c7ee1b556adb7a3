#pragma once

#include <atomic>
#include <map>

#include "dwell/error.h"
#include "platform/fork.h"
#include "vision/task/recipe.h"

namespace dwell::vision {

/// Neither the file nor the outputs say what the outputs are.
class DecoderNeeded : public InputError {
 public:
  DecoderNeeded(const std::string& message, bool has_likely_decoder)
      : InputError(message), is_likely_decodable(has_likely_decoder) {}

  /// Whether they are shaped like those of a detector, a classifier or an embedding.
  bool is_likely_decodable;
};

/// From outputs to answers: chooses the decoder, runs it and names the classes.
class Decoding {
 public:
  /// The recipe must outlive it.
  Decoding(Model model, const Recipe& recipe) : model_(std::move(model)), recipe_(recipe) {}

  /// Throws now what every answer would, if the shapes of the outputs are known ahead.
  void check_shapes() const;
  /// Whether an array should count as a frame: if a decoder is stated, or the outputs are boxes.
  bool needs_framing(std::span<const Tensor> outputs, const Framing& framing) const;
  /// `framing` is null if the input was no frame. `doubt` gets `Decoded::doubt`. Any thread may
  /// call it.
  Answer decode(std::vector<Tensor> outputs, const Framing* framing,
                std::string_view* doubt = nullptr) const;

 private:
  DecodeRequest request_for(std::span<const Tensor> outputs, const Framing* framing) const;
  /// The first of the recipe's that fits. Throws if the caller's does not.
  const Decoder* stated_decoder(DecodeRequest& request, bool has_values) const;
  /// The one that these outputs or earlier ones show. Throws `DecoderNeeded` if there is none.
  const Decoder& certain_decoder(DecodeRequest& request) const;
  [[noreturn]] void ask_for_decoder(DecodeRequest& request, bool has_values) const;
  const std::optional<Labels>& labels_for(int64_t classes) const;
  void name_classes(Decoded& decoded) const;

  Model model_;
  const Recipe& recipe_;
  /// Not every frame shows it: a mask's logits may all be positive.
  mutable std::atomic<const Decoder*> recognised_ = nullptr;
  mutable ForkSafeMutex mutex_;
  /// By the number of classes.
  mutable std::map<int64_t, std::optional<Labels>> fitted_labels_;
};

}  // namespace dwell::vision
