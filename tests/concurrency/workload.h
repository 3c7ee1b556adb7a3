#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>

#include "runtime/onnx_file.h"
#include "support/random.h"

namespace dwell::test {

/// Its softmax cannot join a chain, so there is a tensor in the arena.
inline OnnxFile classifier() {
  Random random(1);
  return OnnxFile()
      .input("x", {1, 4, "rows", "columns"})
      .constant("w1", random.floats({8, 4, 1, 1}))
      .constant("w2", random.floats({32, 8, 3, 3}))
      .node("Conv", {"x", "w1"}, "wide")
      .node("Relu", {"wide"}, "hidden")
      .node("Conv", {"hidden", "w2"}, "features")
      .node("GlobalAveragePool", {"features"}, "means")
      .node("Flatten", {"means"}, "scores")
      .node("Softmax", {"scores"}, "y")
      .output("y");
}

/// With all of `threads`, however few CPUs there are. No other thread may be loading a model.
inline Model load_oversubscribed(const OnnxFile& file, int threads) {
  setenv("DWELL_OVERSUBSCRIBE", "1", 1);
  const std::shared_ptr<const char> restore("DWELL_OVERSUBSCRIBE", unsetenv);
  return file.load({.threads = threads});
}

/// An input for `classifier`, and what a model made of it while nothing else ran.
class Sample {
 public:
  Sample(const Model& model, int64_t side, uint32_t seed = 1)
      : input_(Random(seed).floats({1, 4, side, side})), expected_(model({&input_, 1})[0]) {}

  const Shape& shape() const { return input_.shape(); }

  /// To the bit.
  bool is_repeated_by(const Model& model) const {
    const Tensor actual = model({&input_, 1})[0];
    return bytes_of(actual) == bytes_of(expected_);
  }

 private:
  static std::string_view bytes_of(const Tensor& tensor) {
    return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
  }

  Tensor input_;
  Tensor expected_;
};

}  // namespace dwell::test
