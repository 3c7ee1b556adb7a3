// Attributes that ONNX and OpenVINO IR spell alike, read through either format's `Attributes`.
#pragma once

#include "ops/nn/recurrent.h"
#include "ops/nn/sampling.h"
#include "ops/shape/pad.h"

namespace dwell {

template <class Attributes>
GridSample read_grid_sample(Attributes& attributes, GridSample::Filter filter) {
  using enum Pad::Mode;
  GridSample op;
  op.filter = filter;
  op.align_corners = attributes.flag("align_corners");
  op.outside = attributes.template choice<Pad::Mode>(
      "padding_mode", {{"zeros", constant},
                       {"border", edge},
                       {"reflection", op.align_corners ? reflect : symmetric}});
  return op;
}

template <class Attributes>
Recurrent read_recurrent(Attributes& attributes, Recurrent::Cell cell) {
  using enum Recurrent::Direction;
  Recurrent op;
  op.cell = cell;
  op.direction = attributes.template choice<Recurrent::Direction>(
      "direction", {{"forward", forward}, {"reverse", backward}, {"bidirectional", both}});
  op.resets_early = cell == Recurrent::Cell::gru && !attributes.flag("linear_before_reset");
  return op;
}

}  // namespace dwell
