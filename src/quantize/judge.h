// Compares a quantized model with the float one.
//
// An output as a whole often hides its error: coordinates dwarf the scores beside them, a sigmoid
// flattens all but a few of those, and suppression reorders the rest. So each output is judged by
// its *parts*, the tensors behind such last steps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quantize/network.h"
#include "quantize/workers.h"

namespace dwell::quantizer {

class Judge {
 public:
  /// `network` is the prepared form of the float model in `source`.
  Judge(const Network& network, const ModelFile& source, std::vector<Feed> samples,
        const Workers& workers);

  const std::vector<Feed>& samples() const { return samples_; }
  /// On the first `count` samples.
  std::vector<OutputError> measure(std::string_view file, size_t count) const;

 private:
  struct Output {
    std::string name;
    /// Indices into `parts_`.
    std::vector<size_t> parts;
    bool is_classifier = false;
  };

  /// For each sample, its parts in float32.
  using Results = std::vector<std::vector<Tensor>>;
  Results run(const Model& model, size_t count) const;

  std::vector<Feed> samples_;
  const Workers& workers_;
  std::vector<std::string> parts_;
  std::vector<Output> outputs_;
  Results expected_;
};

}  // namespace dwell::quantizer
