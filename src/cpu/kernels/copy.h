// Copies between any two descriptors of one shape. The axes are put in the destination's order and
// merged, and the innermost three go to a routine: one that moves runs of bytes, or one that
// transposes.
#pragma once

#include <vector>

#include "cpu/kernel.h"
#include "cpu/kernels/loops.h"

namespace dwell::cpu {

/// Pitches are in bytes.
struct CopyAxis {
  int64_t size = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// Planes of rows of columns of items.
struct CopyBox {
  CopyAxis planes;
  CopyAxis rows;
  CopyAxis columns;
  int64_t item_bytes = 0;
};

using CopyRoutine = void (*)(const CopyBox& box, const std::byte* from, std::byte* to);

struct CopyRoutines {
  CopyRoutine items;
  /// For items of 1, 2, 4 or 8 bytes, where rows are adjacent in the source and columns in the
  /// destination.
  CopyRoutine transpose;
};

template <Target>
CopyRoutines copy_routines();

/// A prepared copy. The source may repeat elements, and must not overlap the destination.
class Copier {
 public:
  Copier(const CopyRoutines& routines, const Descriptor& from, const Descriptor& to);

  /// Copies one of `parts` shares. The addresses are those of the first elements.
  void run(const std::byte* from, std::byte* to, int64_t part = 0, int64_t parts = 1) const;
  /// Estimated, on one thread.
  double cycles() const;

 private:
  /// Channels that both sides space evenly. Partial blocks make for more than one.
  struct Piece {
    int64_t from_offset = 0;
    int64_t to_offset = 0;
    std::vector<AxisLoop> outer;
    CopyBox box;
    CopyRoutine routine = nullptr;
  };

  static Piece make_piece(const CopyRoutines& routines, std::vector<AxisLoop> loops,
                          int64_t element);

  std::vector<Piece> pieces_;
};

void add_copy_kernels(KernelList& kernels, const TargetSet& targets);

}  // namespace dwell::cpu
