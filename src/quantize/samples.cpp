#include "quantize/samples.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>
#include <utility>

#include "base/errors.h"
#include "graph/tensors.h"
#include "ops/math/cast.h"
#include "runtime/compiled_model.h"

namespace dwell::quantizer {
namespace {

constexpr size_t kFewestSamples = 8;
constexpr size_t kMostSetAside = 16;
constexpr size_t kSetAsideEvery = 4;

struct NamedFeed {
  std::string name;
  Feed feed;
};

Feed with_batch_axis(Feed feed, const Model& model) {
  for (size_t index = 0; Tensor & input : feed) {
    require<InputError>(!input.is_on_cuda(), "it must lie in the host's memory");
    if (input.shape().size() + 1 != model.inputs()[index++].shape.size()) continue;
    Shape shape = input.shape();
    shape.insert(shape.begin(), 1);
    input = input.reshaped(shape);
  }
  return feed;
}

/// How many samples the feed holds. Unless they surely lie along axis 0, it is one.
int64_t batch_size(const Feed& feed, const Model& model) {
  const bool is_divisible = keeps_images_apart(model);
  const int64_t batch = feed.empty() || feed[0].shape().empty() ? 1 : feed[0].shape()[0];
  for (size_t index = 0; const TensorInfo& input : model.inputs()) {
    const Shape& shape = feed[index++].shape();
    if (shape.empty() || shape.size() != input.shape.size() || shape[0] != batch) return 1;
    const int64_t* const size = std::get_if<int64_t>(input.shape.data());
    if (size != nullptr ? *size != 1 : !is_divisible) return 1;
  }
  return batch;
}

Feed copy_part(const Feed& feed, int64_t part, int64_t parts) {
  Feed copy;
  for (const Tensor& whole : feed) {
    Shape shape = whole.shape();
    if (parts > 1) shape[0] = 1;
    Tensor& input = copy.emplace_back(whole.dtype(), shape);
    std::copy_n(static_cast<const std::byte*>(whole.data()) + (part * input.byte_size()),
                input.byte_size(), static_cast<std::byte*>(input.data()));
  }
  return copy;
}

void check(const Feed& feed, const Model& model) {
  CompiledModel::of(model).signature().check(feed);
  for (size_t index = 0; const Tensor& input : feed) {
    const std::string& name = model.inputs()[index++].name;
    if (!is_float(input.dtype())) continue;
    const Tensor values = cast(input, DType::f32);
    for (const float value : values.elements<float>()) {
      if (std::isfinite(value)) continue;
      fail<InputError>("input '", name, "' holds ", std::isnan(value) ? "a NaN" : "an infinity");
    }
  }
}

bool have_same_shapes(const Feed& a, const Feed& b) {
  return std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
}

size_t fingerprint(const Feed& feed) {
  size_t hash = 0;
  for (const Tensor& input : feed) {
    hash = (hash * 31) + std::hash<std::string_view>()(raw_bytes(input));
  }
  return hash;
}

/// Keeps an even choice of the samples so far, and passes on the others.
class Reservoir {
 public:
  /// Returns the sample that it does not keep, if any.
  std::optional<NamedFeed> offer(NamedFeed sample) {
    ++offered_;
    if (kept_.size() < kMostSetAside) {
      if (offered_ % kSetAsideEvery != 0) return sample;
      kept_.push_back(std::move(sample));
      return std::nullopt;
    }
    if (const size_t place = random_() % offered_; place < kept_.size()) {
      std::swap(kept_[place], sample);
    }
    return sample;
  }
  std::vector<NamedFeed>& kept() { return kept_; }

 private:
  size_t offered_ = 0;
  std::vector<NamedFeed> kept_;
  std::mt19937_64 random_;
};

}  // namespace

SampleSplit read_samples(const SampleReader& next, const Model& model, const Workers& workers,
                         const std::function<void(const Feed&)>& calibrate) {
  SampleSplit split;
  Reservoir reservoir;
  std::unordered_set<size_t> fingerprints;
  size_t images = 0;
  Feed last;
  for (int64_t count = 0; const std::optional<Sample> sample = next(model);) {
    const std::string name = sample->name.empty() ? text("sample ", count) : sample->name;
    Feed whole;
    blame(name, [&] {
      whole = with_batch_axis(CompiledModel::of(model).signature().in_order(sample->inputs), model);
    });
    const int64_t parts = batch_size(whole, model);
    for (int64_t part = 0; part < parts; ++part, ++images) {
      Feed feed = copy_part(whole, part, parts);
      blame(name, [&] {
        check(feed, model);
        // Calibration runs only a part of the model, which may take sizes that the whole does not.
        if (!have_same_shapes(std::exchange(last, feed), feed)) model(feed);
      });
      if (!fingerprints.insert(fingerprint(feed)).second) continue;
      if (const std::optional<NamedFeed> spare = reservoir.offer({name, std::move(feed)})) {
        blame(spare->name, [&] { calibrate(spare->feed); });
        ++split.calibrated;
      }
      workers.report(QuantizeProgress::Stage::calibrating, count, 0);
    }
    ++count;
  }
  if (const size_t different = fingerprints.size(); different < kFewestSamples) {
    fail<InputError>("quantizing needs at least ", kFewestSamples, " different samples, but ",
                     different == images ? text("got ", images)
                     : different == 1    ? text("all ", images, " are identical")
                                         : text("the ", images, " are copies of ", different));
  }
  for (NamedFeed& sample : reservoir.kept()) split.set_aside.push_back(std::move(sample.feed));
  return split;
}

}  // namespace dwell::quantizer
