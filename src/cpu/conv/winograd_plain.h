// The transforms mix all of a tile's inputs, so each output has a rounding error in proportion to
// the largest of them, even if its window does not hold that one. A "no data" pixel of -1e9 would
// drown its neighbours, a NaN or an infinity would spread, and a window of zeros would not give
// zero. So each pixel's energy is measured, and a tile of very uneven ones is summed plainly.
#pragma once

#include <span>
#include <vector>

#include "cpu/conv/filter.h"
#include "cpu/conv/winograd.h"
#include "cpu/kernels/product.h"

namespace dwell::cpu::winograd {

/// For each input channel, its largest weight over the layer's. A channel in other units than its
/// neighbours then counts for as much as it adds to the sums.
Tensor channel_scales(const Node& conv, Slab& slab);

/// Whether the transforms keep the digits of a tile with these rows of energies, which begin at
/// the image's first column and are null for padding.
bool is_even(const InputTile& tile, std::span<const float* const, kInputs> energies);

/// Computes tiles without the transforms: the filters, as the file has them, times the 16 windows.
class PlainTiles {
 public:
  PlainTiles(const Node& conv, const ProductRoutines& product, const Routines& routines);

  int64_t scratch_bytes() const;
  void compute(const InputTile& input, int64_t first_channel, const OutputTile& output,
               std::byte* scratch) const;

 private:
  Filter filter_;
  Routines routines_;
  int64_t terms_;
  int64_t filters_;
  Product product_;
};

}  // namespace dwell::cpu::winograd
