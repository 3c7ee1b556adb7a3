// Semantic segmentation: for each cell of a grid over the input, a class, a score for the one
// class, or a score for each class.
#include <algorithm>
#include <cmath>
#include <map>

#include "vision/decoders/outputs.h"

namespace dwell::vision {
namespace {

/// How far quantizing may move a probability.
constexpr float kScoreSlack = 0.01F;

bool holds_integers(const TensorInfo& output) {
  return output.dtype == DType::i32 || output.dtype == DType::i64;
}

std::optional<Grid> find_grid(const DecodeRequest& request) {
  const std::span<const Tensor> outputs = request.outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::optional<Grid> grid = as_grid(request, index);
    if (grid && grid->channels == 1 && holds_integers(request.infos[index])) return grid;
  }
  // A segmenter may have auxiliary heads. Beside other outputs, a grid is a part of a detector.
  const auto is_like_first = [&](const Tensor& each) { return each.shape() == outputs[0].shape(); };
  if (outputs.empty() || !std::ranges::all_of(outputs, is_like_first)) return std::nullopt;
  return as_grid(request, 0);
}

/// What one value for each cell stands for.
enum class CellValue : uint8_t { index, probability, logit, other };

CellValue meaning_of(std::span<const float> values, const TensorInfo& output) {
  if (holds_integers(output) || std::ranges::all_of(values, is_class_index))
    return CellValue::index;
  const auto [least, most] = std::ranges::minmax(values);
  if (least < -kScoreSlack) return CellValue::logit;
  // Other positive values are depths, densities or the levels of a picture.
  return most > 1 + kScoreSlack ? CellValue::other : CellValue::probability;
}

bool sums_to_one(const Grid& grid, std::span<const float> values) {
  // Each probability may be rounded to 8 bits.
  const float slack = std::min(kScoreSlack * static_cast<float>(grid.channels), 0.25F);
  for (int64_t cell = 0; cell < grid.area(); ++cell) {
    float sum = 0;
    for (int64_t c = 0; c < grid.channels; ++c) sum += values[grid.index(cell, c)];
    if (std::abs(sum - 1) > slack) return false;
  }
  return true;
}

/// A denoiser or an upscaler of grey images gives levels of 0 to 1 or -1 to 1, give or take. A
/// mask differs in that nearly all its cells are at one end or the other.
bool may_be_grey_picture(const Grid& grid, std::span<const float> values,
                         const DecodeRequest& request) {
  constexpr float kHighestLevel = 1.5F;
  constexpr float kNearness = 0.1F;
  const Framing& framing = *request.framing;
  if (framing.shape[framing.channel_axis] != 1 || grid.height < framing.down.size ||
      holds_integers(request.infos[grid.output]) || request.is_labelled(1) ||
      request.is_labelled(2) ||
      std::ranges::any_of(values, [](float each) { return std::abs(each) > kHighestLevel; })) {
    return false;
  }
  const auto cells_near = [&](float end) {
    return std::ranges::count_if(values,
                                 [=](float each) { return std::abs(each - end) < kNearness; });
  };
  const int64_t off = cells_near(0);
  const int64_t on = cells_near(1);
  return off == 0 || on == 0 || 10 * (off + on) < 9 * grid.area();
}

/// A picture has three channels. Features, keypoints' heat maps and masks' prototypes are coarser
/// than the input.
bool is_segmentation(const DecodeRequest& request) {
  const Grid grid = find_grid(request).value();
  const Tensor real = real_output(request, grid.output);
  const std::span<const float> values = real.elements<float>();
  if (grid.channels == 1) {
    return meaning_of(values, request.infos[grid.output]) != CellValue::other &&
           !may_be_grey_picture(grid, values, request);
  }
  if (request.is_labelled(grid.channels)) return true;
  if (std::ranges::min(values) >= -kScoreSlack) return sums_to_one(grid, values);
  return grid.channels != 3 && 2 * grid.height >= request.framing->down.size;
}

/// The first class with the highest `score(class)`.
template <class Score>
int32_t best_class(int64_t classes, Score score) {
  int32_t best = 0;
  float highest = score(0);
  for (int32_t index = 1; index < classes; ++index) {
    if (const float each = score(index); each > highest) {
      highest = each;
      best = index;
    }
  }
  return best;
}

class Cells {
 public:
  Cells(const Grid& grid, const DecodeRequest& request)
      : grid_(grid), real_(real_output(request, grid.output)), classes_(grid.area()) {
    const std::span<const float> values = real_.elements<float>();
    if (grid.channels > 1) {
      for (int64_t cell = 0; cell < grid.area(); ++cell) {
        classes_[cell] =
            best_class(grid.channels, [&](int64_t c) { return values[grid.index(cell, c)]; });
      }
      return;
    }
    const CellValue meaning = meaning_of(values, request.infos[grid.output]);
    const double threshold = meaning == CellValue::probability
                                 ? request.score
                                 : std::log(request.score / (1 - request.score));
    std::ranges::transform(values, classes_.begin(), [&](float value) {
      if (meaning != CellValue::index) return value > threshold ? 1 : 0;
      return is_class_index(value) ? static_cast<int32_t>(value) : 0;
    });
  }

  /// Scores for several classes are interpolated before they are compared, as in training. That
  /// can only matter where the four nearest cells disagree.
  int32_t class_at(const GridSample& y, const GridSample& x) const {
    if (y.cell < 0 || x.cell < 0) return -1;
    const int32_t nearest = classes_[y.cell * grid_.width + x.cell];
    if (grid_.channels == 1) return nearest;
    const int64_t around[] = {y.low * grid_.width + x.low, y.low * grid_.width + x.high,
                              y.high * grid_.width + x.low, y.high * grid_.width + x.high};
    if (std::ranges::all_of(around, [&](int64_t cell) { return classes_[cell] == nearest; })) {
      return nearest;
    }
    return best_class(grid_.channels, [&](int64_t c) {
      const auto at = [&](int corner) {
        return real_.elements<float>()[grid_.index(around[corner], c)];
      };
      const float above = at(0) + (at(1) - at(0)) * x.weight;
      const float below = at(2) + (at(3) - at(2)) * x.weight;
      return above + (below - above) * y.weight;
    });
  }

 private:
  Grid grid_;
  Tensor real_;
  std::vector<int32_t> classes_;
};

std::vector<ClassScore> shares_of(std::span<const int32_t> classes) {
  std::map<int32_t, int64_t> counts;
  for (auto run = classes.begin(); run != classes.end();) {
    const auto end = std::find_if(run, classes.end(), [&](int32_t each) { return each != *run; });
    if (*run >= 0) counts[*run] += end - run;
    run = end;
  }
  std::vector<ClassScore> shares;
  shares.reserve(counts.size());
  for (const auto& [index, count] : counts) {
    shares.push_back({.index = index, .score = static_cast<double>(count) / classes.size()});
  }
  std::ranges::stable_sort(shares, std::greater(), &ClassScore::score);
  return shares;
}

Decoded decode_map(const DecodeRequest& request) {
  const Grid grid = find_grid(request).value();
  const Cells cells(grid, request);
  const Side& down = request.framing->down;
  const Side& across = request.framing->across;
  ClassMap map{.left = across.origin,
               .top = down.origin,
               .classes = Tensor(DType::i32, {down.frame_size, across.frame_size})};
  const auto columns = grid_samples(across, grid.width, across.origin, across.frame_size);
  int32_t* pixel = map.classes.elements<int32_t>().data();
  for (const GridSample& y : grid_samples(down, grid.height, down.origin, down.frame_size)) {
    for (const GridSample& x : columns) *pixel++ = cells.class_at(y, x);
  }
  map.shares = shares_of(map.classes.elements<int32_t>());
  return {.answer = {.class_map = std::move(map)},
          .classes = grid.channels > 1 && request.is_labelled(grid.channels) ? grid.channels : 0,
          .has_background = true};
}

}  // namespace

constinit const OutputLayout kClassMap = {
    .description = "a map with the input's proportions, and at least an eighth of its height",
    .fits = [](const DecodeRequest& request) { return find_grid(request).has_value(); },
    .is_certain = is_segmentation,
    .decode = decode_map};

}  // namespace dwell::vision
