// Marks a photo with what a model found. Each class has a colour.
#pragma once

#include <span>
#include <vector>

#include "data/image.h"
#include "report/report.h"
#include "vision/framing.h"

namespace dwell::cli {

/// A class for each cell of a grid over the model's input. Class 0 is the background.
struct ClassMap {
  int64_t height = 0;
  int64_t width = 0;
  std::vector<size_t> classes;
};

void draw_boxes(Image& photo, std::span<const Box> boxes);
void draw_overlay(Image& photo, const ClassMap& map, const Framing& framing);

}  // namespace dwell::cli
