#include "commands/scene.h"

#include <algorithm>
#include <cmath>

#include "dwell/error.h"
#include "inspect/real_values.h"

namespace dwell::cli {
namespace {

constexpr double kLeastScore = 0.5;
/// How far quantizing may move a probability.
constexpr double kScoreSlack = 0.01;
constexpr double kMostClasses = 1e9;
/// A map that is smaller than its input by more than this is a detector's grid, not a picture.
constexpr int64_t kCoarsestMap = 8;

bool is_index(double value) {
  return value >= 0 && value < kMostClasses && value == std::floor(value);
}

/// `corners` are left, top, right and bottom, as shares of the model's input.
void add_box(std::vector<Box>& boxes, double index, double score, std::array<double, 4> corners,
             const Framing& framing) {
  if (std::isnan(score)) throw InputError("the score of a box is NaN");
  if (score < kLeastScore || !is_index(index)) return;
  for (size_t corner = 0; corner < 4; ++corner) {
    const Side& side = corner % 2 == 0 ? framing.across : framing.down;
    corners[corner] = side.to_frame(std::fmin(std::fmax(corners[corner], 0), 1));
  }
  boxes.push_back({{.index = static_cast<size_t>(index), .score = score}, corners});
}

/// Rows of image, class, score, left, top, right and bottom. An image of -1 ends them.
std::optional<std::vector<Box>> from_rows(const RealOutput& output, const Framing& framing) {
  const Shape& shape = output.shape;
  if (shape.size() != 4 || shape[0] != 1 || shape[1] != 1 || shape[3] != 7) return std::nullopt;
  std::vector<Box> boxes;
  for (std::span row = output.values; !row.empty() && row[0] != -1; row = row.subspan(7)) {
    if (row[0] != 0) return std::nullopt;
    add_box(boxes, row[1], row[2], {row[3], row[4], row[5], row[6]}, framing);
  }
  return boxes;
}

/// Boxes as top, left, bottom and right, their classes, their scores and their count. Converters
/// put the four in different orders.
std::optional<std::vector<Box>> from_lists(std::span<const RealOutput> outputs,
                                           const Framing& framing) {
  const RealOutput* corners = nullptr;
  const RealOutput* count = nullptr;
  std::vector<const std::vector<double>*> lists;
  for (const RealOutput& output : outputs) {
    if (output.shape.size() == 3 && output.shape[2] == 4) corners = &output;
    if (output.shape == Shape{1}) count = &output;
    if (output.shape.size() == 2) lists.push_back(&output.values);
  }
  if (outputs.size() != 4 || corners == nullptr || count == nullptr || lists.size() != 2) {
    return std::nullopt;
  }
  const size_t length = corners->values.size() / 4;
  if (lists[0]->size() != length || lists[1]->size() != length) return std::nullopt;
  const size_t found = is_index(count->values[0]) ? static_cast<size_t>(count->values[0]) : 0;
  const auto has_classes = [&](int list) {
    return std::ranges::all_of(std::span(*lists[list]).first(std::min(found, length)), is_index);
  };
  const bool classes_first = has_classes(0) && (corners == outputs.data() || !has_classes(1));
  if (!classes_first) std::swap(lists[0], lists[1]);

  std::vector<Box> boxes;
  for (size_t row = 0; row < std::min(found, length); ++row) {
    const double* box = &corners->values[4 * row];
    add_box(boxes, (*lists[0])[row], (*lists[1])[row], {box[1], box[0], box[3], box[2]}, framing);
  }
  return boxes;
}

bool has_proportions_of(const Framing& framing, int64_t height, int64_t width) {
  const int64_t rows = framing.down.size;
  const int64_t columns = framing.across.size;
  return height * kCoarsestMap >= rows && width * kCoarsestMap >= columns &&
         std::abs(height * columns - width * rows) <= std::max(rows, columns);
}

/// An output with some values for each cell of a grid over the input.
struct Grid {
  double at(int64_t cell, int64_t channel) const {
    return output->values[is_planar ? channel * area() + cell : cell * channels + channel];
  }
  int64_t area() const { return height * width; }

  const RealOutput* output;
  bool is_planar;
  int64_t channels;
  int64_t height;
  int64_t width;
};

std::optional<Grid> as_grid(const RealOutput& output, const Framing& framing) {
  const bool input_is_planar = framing.channel_axis < framing.down.axis;
  for (const bool is_planar : {input_is_planar, !input_is_planar}) {
    Shape shape = output.shape;
    if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
    if (shape.size() == 2) shape.insert(is_planar ? shape.begin() : shape.end(), 1);
    if (shape.size() != 3 || output.values.empty()) return std::nullopt;
    if (!is_planar) std::ranges::rotate(shape, shape.begin() + 2);
    if (has_proportions_of(framing, shape[1], shape[2])) {
      return Grid{&output, is_planar, shape[0], shape[1], shape[2]};
    }
  }
  return std::nullopt;
}

/// From one value per cell: a class, a probability or a logit.
std::optional<ClassMap> from_mask(const Grid& grid) {
  const std::vector<double>& values = grid.output->values;
  const bool are_indices = grid.output->holds_indices || std::ranges::all_of(values, is_index);
  const auto [least, most] = std::ranges::minmax(values);
  const bool are_logits = least < -kScoreSlack;
  // Other positive values are depths, densities or the levels of a picture.
  if (!are_indices && !are_logits && most > 1 + kScoreSlack) return std::nullopt;
  ClassMap map{.height = grid.height, .width = grid.width};
  for (const double value : values) {
    if (are_indices) {
      map.classes.push_back(is_index(value) ? static_cast<size_t>(value) : 0);
    } else {
      map.classes.push_back(value > (are_logits ? 0 : kLeastScore) ? 1 : 0);
    }
  }
  return map;
}

/// Whether the channels can only be classes. A picture has three channels, and features, keypoints'
/// heat maps and masks' prototypes are coarser than the input.
bool scores_classes(const Grid& grid, const Framing& framing) {
  if (std::ranges::min(grid.output->values) < -kScoreSlack) {
    return grid.channels != 3 && 2 * grid.height >= framing.down.size;
  }
  for (int64_t cell = 0; cell < grid.area(); ++cell) {
    double sum = 0;
    for (int64_t c = 0; c < grid.channels; ++c) sum += grid.at(cell, c);
    // Each probability may be rounded to 8 bits.
    if (std::abs(sum - 1) > std::min(kScoreSlack * grid.channels, 0.25)) return false;
  }
  return true;
}

ClassMap best_classes(const Grid& grid) {
  ClassMap map{.height = grid.height, .width = grid.width};
  for (int64_t cell = 0; cell < grid.area(); ++cell) {
    int64_t best = 0;
    for (int64_t c = 1; c < grid.channels; ++c) {
      if (grid.at(cell, c) > grid.at(cell, best)) best = c;
    }
    map.classes.push_back(best);
  }
  return map;
}

}  // namespace

RealOutput::RealOutput(const Tensor& tensor, const TensorInfo& info)
    : shape(tensor.shape()),
      values(real_values(tensor, info.quantization)),
      holds_indices(info.dtype == DType::i32 || info.dtype == DType::i64) {}

std::optional<std::vector<Box>> find_boxes(std::span<const RealOutput> outputs,
                                           const Framing& framing) {
  std::optional<std::vector<Box>> boxes = from_lists(outputs, framing);
  for (const RealOutput& output : outputs) {
    if (!boxes) boxes = from_rows(output, framing);
  }
  if (boxes) std::ranges::stable_sort(*boxes, {}, [](const Box& box) { return -box.kind.score; });
  return boxes;
}

bool is_post_process(std::span<const RealOutput> outputs, const Framing& framing) {
  return from_lists(outputs, framing).has_value();
}

std::optional<ClassMap> find_class_map(std::span<const RealOutput> outputs, const Framing& framing,
                                       const std::function<bool(size_t)>& is_labelled) {
  for (const RealOutput& output : outputs) {
    const std::optional<Grid> grid = as_grid(output, framing);
    if (grid && grid->channels == 1 && output.holds_indices) return from_mask(*grid);
  }
  // A segmenter may have auxiliary heads. Beside other outputs, a grid is a part of a detector.
  const auto is_like_first = [&](const RealOutput& each) { return each.shape == outputs[0].shape; };
  if (outputs.empty() || !std::ranges::all_of(outputs, is_like_first)) return std::nullopt;
  const std::optional<Grid> grid = as_grid(outputs[0], framing);
  if (!grid) return std::nullopt;
  if (grid->channels == 1) return from_mask(*grid);
  if (!is_labelled(grid->channels) && !scores_classes(*grid, framing)) return std::nullopt;
  return best_classes(*grid);
}

}  // namespace dwell::cli
