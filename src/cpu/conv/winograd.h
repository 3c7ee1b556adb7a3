// Winograd's F(4x4, 3x3): a 6x6 tile of inputs and a filter are each transformed to 36 values,
// whose products transform back to 4x4 outputs. That takes 36 multiplies where the plain sum takes
// 144, and summed over channels they are 36 pointwise convolutions for the routines of matrix.h.
//
// The polynomials are evaluated at 0, +-kNear, +-kFar and infinity. These points round several
// times less than the usual 1 and 2. A tile that the transforms would spoil is summed plainly:
// see winograd_plain.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/conv/depthwise.h"

namespace dwell::cpu::winograd {

inline constexpr int kOutputs = 4;
inline constexpr int kInputs = 6;
inline constexpr int kProducts = kInputs * kInputs;
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

/// One tile's transformed pixels, each padded to whole vectors.
struct Products {
  float* data = nullptr;
  /// In floats.
  int64_t pitch = 0;
};

struct InputTile {
  /// A row of padding has no data.
  Line lines[kInputs];
  int first_column = 0;
  int width = 0;
  int channels = 0;
};

struct OutputTile {
  Finish finishes[kOutputs];
  int rows = 0;
  int columns = 0;
};

struct Routines {
  /// Writes each pixel's sum of squares, after scaling its channels.
  void (*measure_row)(const Line& row, int width, int channels, const float* scales,
                      float* energies);
  void (*transform_input)(const InputTile&, Products);
  void (*transform_output)(Products, const OutputTile&);
  /// For the sums of one pixel of a tile's row, padded to whole vectors.
  void (*finish_pixel)(const float* sums, const Finish& row, int x);
};

template <Target>
Routines routines();

}  // namespace dwell::cpu::winograd
