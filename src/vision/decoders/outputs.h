// Finding an output by its shape, and reading it as real numbers.
#pragma once

#include <initializer_list>
#include <optional>

#include "vision/decoders/decoder.h"

namespace dwell::vision {

/// For one image, without elements. Nothing if a size other than the batch's is free.
std::optional<std::vector<Tensor>> declared_outputs(const Model& model);

/// Dequantized, in float32. An output that is so already is not copied.
Tensor real_output(const DecodeRequest& request, size_t index);

/// Whether the output's name holds one of these lower-case words, in either case.
bool is_named_like(const TensorInfo& output, std::initializer_list<std::string_view> words);

/// Whether all but one of the axes have size 1, and that one does not.
bool is_vector(const Shape& shape);

/// Whether the number could be a class's.
bool is_class_index(double value);

/// An output of [1, rows, columns], or its transpose.
class Table {
 public:
  Table(const DecodeRequest& request, size_t index, bool is_transposed = false);

  int64_t rows() const { return values_.shape()[is_transposed_ ? 2 : 1]; }
  int64_t columns() const { return values_.shape()[is_transposed_ ? 1 : 2]; }
  float at(int64_t row, int64_t column) const {
    return values_
        .elements<float>()[is_transposed_ ? column * rows() + row : row * columns() + column];
  }
  /// The first four columns, where every head has its box.
  std::array<double, 4> box(int64_t row) const {
    return {at(row, 0), at(row, 1), at(row, 2), at(row, 3)};
  }
  /// The first of the highest among `count` columns from `first`, counted from there.
  int64_t best_of(int64_t row, int64_t first, int64_t count) const;
  /// For each row, the highest of these columns, or NaN if one of them is.
  std::vector<float> maxima(int64_t first, int64_t count) const;

 private:
  Tensor values_;
  bool is_transposed_;
};

/// The shape of an output with some values for each cell of a grid over the input.
struct Grid {
  int64_t area() const { return height * width; }
  int64_t index(int64_t cell, int64_t channel) const {
    return is_planar ? channel * area() + cell : cell * channels + channel;
  }

  size_t output;
  bool is_planar;
  int64_t channels;
  int64_t height;
  int64_t width;
};

/// Nothing unless the output has the input's proportions, and at least an eighth of its size.
std::optional<Grid> as_grid(const DecodeRequest& request, size_t index);

/// Where the centre of a pixel of the frame lies among a grid's cells along one side.
struct GridSample {
  GridSample(const Side& side, int64_t cells, int64_t pixel);

  /// The cell that it is in, or -1 if the input does not show it.
  int64_t cell;
  /// The cells whose centres are on either side, and the weight of the second.
  int64_t low;
  int64_t high;
  float weight;
};

std::vector<GridSample> grid_samples(const Side& side, int64_t cells, int64_t first_pixel,
                                     int64_t pixels);

}  // namespace dwell::vision
