#pragma once

#include "dwell/error.h"
#include "dwell/preprocess.h"
#include "vision/framing.h"
#include "vision/resample.h"

namespace dwell::vision {

/// The mean and std are missing or do not suit the model, whatever the frame.
class BadStatistics : public InputError {
 public:
  using InputError::InputError;
};

/// The part of an axis that shows the frame.
Scaling visible_part(const Side& side);

/// What preprocessing for one input has in common from frame to frame.
class Preprocessor {
 public:
  /// It takes the filter, the statistics, the order of the channels and the pad colour.
  Preprocessor(const TensorInfo& target, const PreprocessOptions& options);

  /// Writes a whole image of the framing's shape.
  void fill(const Pixels& pixels, const Framing& framing, void* image) const {
    paint_bars(framing, image);
    fill_between_bars(pixels, framing, image);
  }
  void paint_bars(const Framing& framing, void* image) const;
  void fill_between_bars(const Pixels& pixels, const Framing& framing, void* image) const;

  FrameFilter filter() const { return filter_; }
  /// As in `Canvas`.
  const Tensor& table() const { return canvas_.table; }
  /// As `paint` takes it.
  int32_t pad_colour() const { return pad_colour_; }
  /// Which of the model's channels takes red, green or blue.
  int64_t channel_for(int64_t colour) const {
    return is_bgr_ ? table().shape()[0] - 1 - colour : colour;
  }

 private:
  Canvas canvas_at(const Framing& framing, void* image, int64_t y, int64_t x) const;

  FrameFilter filter_;
  bool is_bgr_;
  /// Without a place.
  Canvas canvas_;
  int32_t pad_colour_;
};

}  // namespace dwell::vision
