#include "quantize/choice.h"

#include <algorithm>
#include <iomanip>
#include <unordered_set>

#include "base/errors.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "runtime/compiled_model.h"

namespace dwell::quantizer {
namespace {

using Stage = QuantizeProgress::Stage;

/// Ranking loads and runs the model once for each layer, and needs only the order of the errors.
constexpr size_t kSamplesForRanking = 8;

struct Harm {
  size_t layer;
  double error;
};

double worst(const std::vector<OutputError>& errors) {
  return std::ranges::max(errors, {}, &OutputError::error).error;
}

/// The file's nodes that are part of a sum of floats.
std::unordered_set<std::string> float_sums(const Model& model) {
  std::unordered_set<std::string> names;
  for (const Region& region : CompiledModel::of(model).regions().regions) {
    for (const Node& node : region.graph.nodes()) {
      if ((node.as<Conv>() != nullptr || node.as<MatMul>() != nullptr) &&
          node.inputs[0]->dtype != DType::u8) {
        names.insert(node.sources.begin(), node.sources.end());
      }
    }
  }
  return names;
}

/// By the error that each causes when it alone is in 8 bits.
std::vector<Harm> rank(const std::vector<bool>& candidates, QdqWriter& writer, const Judge& judge,
                       const Workers& workers) {
  const size_t samples = std::min(judge.samples().size(), kSamplesForRanking);
  std::vector<Harm> ranking;
  for (size_t layer = 0; layer < candidates.size(); ++layer) {
    workers.report(Stage::ranking, static_cast<int64_t>(layer), std::ssize(candidates));
    if (!candidates[layer]) continue;
    std::vector<bool> alone(candidates.size());
    alone[layer] = true;
    ranking.push_back({layer, worst(judge.measure(writer.write(alone), samples))});
  }
  std::ranges::stable_sort(ranking, std::greater(), &Harm::error);
  return ranking;
}

}  // namespace

Choice choose_layers(std::span<const Layer> layers, QdqWriter& writer, const Judge& judge,
                     double max_error, const Workers& workers) {
  workers.report(Stage::checking, 0, 0);
  std::vector<bool> candidates(layers.size(), true);
  Choice best{.file = writer.write(candidates)};
  const std::unordered_set<std::string> in_float = float_sums(workers.load(best.file));
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (!in_float.contains(layers[layer].name)) continue;
    candidates[layer] = false;
    best.unsuited.push_back({layers[layer].name, "Dwell has no 8-bit kernel for it"});
  }
  if (!best.unsuited.empty()) best.file = writer.write(candidates);
  best.errors = judge.measure(best.file, judge.samples().size());
  if (worst(best.errors) <= max_error) return best;

  // The error falls, but for noise, as more layers stay in float. Few usually suffice, so their
  // number doubles until the bound holds, and is then bisected.
  const std::vector<Harm> ranking = rank(candidates, writer, judge, workers);
  size_t too_few = 0;
  size_t enough = ranking.size();
  for (int64_t trials = 1; too_few + 1 < enough; ++trials) {
    workers.report(Stage::checking, trials, 0);
    const size_t count = std::min(std::max<size_t>(2 * too_few, 1), (too_few + enough) / 2);
    std::vector<bool> is_quantized = candidates;
    for (const Harm& harm : std::span(ranking).first(count)) is_quantized[harm.layer] = false;
    std::string file = writer.write(is_quantized);
    std::vector<OutputError> errors = judge.measure(file, judge.samples().size());
    if (worst(errors) > max_error) {
      too_few = count;
      continue;
    }
    enough = count;
    best.file = std::move(file);
    best.errors = std::move(errors);
  }
  for (const Harm& harm : std::span(ranking).first(enough)) {
    best.harmful.push_back({layers[harm.layer].name, text("in 8 bits it alone causes an error of ",
                                                          std::setprecision(2), harm.error)});
  }
  return best;
}

}  // namespace dwell::quantizer
