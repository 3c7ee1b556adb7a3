// Views of the caller's pixels.
#include <array>
#include <cstdint>
#include <string_view>

#include "boundary.h"

using namespace dwell;
using namespace dwell::c;

namespace {

struct PackedForm {
  std::string_view name;
  int64_t channels;
  bool is_blue_first = false;
};

constexpr auto kPackedForms = std::to_array<PackedForm>(
    {{"rgb", 3}, {"bgr", 3, true}, {"rgba", 4}, {"bgra", 4, true}, {"grey", 1}});

const PackedForm& packed_form(std::string_view name) {
  const auto found = std::ranges::find(kPackedForms, name, &PackedForm::name);
  if (found == kPackedForms.end()) refuse("form", "must be rgb, bgr, rgba, bgra or grey");
  return *found;
}

/// The engine has tighter limits. This one keeps a size times a stride from overflowing.
int64_t within(int64_t least, int64_t value, const char* name) {
  if (value < least || value > INT32_MAX) {
    refuse(name, "is " + std::to_string(value) + ", but must be from " + std::to_string(least) +
                     " to " + std::to_string(INT32_MAX));
  }
  return value;
}

const uint8_t* samples(const void* data, const char* name) {
  return &required(static_cast<const uint8_t*>(data), name);
}

}  // namespace

dwell_status dwell_frame_borrow(const void* data, size_t bytes, const char* form, int64_t height,
                                int64_t width, int64_t row_stride, dwell_frame** frame) {
  return create(frame, "frame", [&] {
    const PackedForm& packed = packed_form(text(form, "form"));
    const int64_t row = within(1, width, "width") * packed.channels;
    const int64_t stride = within(row, row_stride == 0 ? row : row_stride, "row_stride");
    const int64_t needed = (within(1, height, "height") - 1) * stride + row;
    if (std::cmp_less(bytes, needed)) {
      refuse("bytes",
             "is " + std::to_string(bytes) + ", but the frame needs " + std::to_string(needed));
    }
    return Frame{.pixels = samples(data, "data") + (packed.is_blue_first ? 2 : 0),
                 .height = height,
                 .width = width,
                 .channels = packed.channels,
                 .row_stride = stride,
                 .channel_stride = packed.is_blue_first ? -1 : 1};
  });
}

dwell_status dwell_frame_borrow_yuv(const void* data, size_t bytes, const char* form,
                                    int64_t height, int64_t width, int64_t row_stride,
                                    const char* matrix, const char* range, dwell_frame** frame) {
  return create(frame, "frame", [&] {
    return yuv_frame({samples(data, "data"), bytes}, {.form = text(form, "form"),
                                                      .height = height,
                                                      .width = width,
                                                      .matrix = text(matrix, "matrix"),
                                                      .range = text(range, "range"),
                                                      .row_stride = row_stride});
  });
}

dwell_status dwell_frame_borrow_yuv_planes(const void* y, const void* u, const void* v,
                                           int64_t height, int64_t width, int64_t y_row_stride,
                                           int64_t uv_row_stride, int64_t sample_stride,
                                           int32_t across, int32_t down, const char* matrix,
                                           const char* range, dwell_frame** frame) {
  return create(frame, "frame", [&] {
    const int64_t last_sample = (within(1, width, "width") - 1) / within(1, across, "across");
    const int64_t uv_row = last_sample * within(1, sample_stride, "sample_stride") + 1;
    Chroma chroma{.u = samples(u, "u"),
                  .v = samples(v, "v"),
                  .sample_stride = sample_stride,
                  .row_stride = within(uv_row, uv_row_stride, "uv_row_stride"),
                  .across = across,
                  .down = down,
                  .matrix = text(matrix, "matrix"),
                  .range = text(range, "range")};
    return Frame{.pixels = samples(y, "y"),
                 .height = within(1, height, "height"),
                 .width = width,
                 .channels = 1,
                 .row_stride = within(width, y_row_stride, "y_row_stride"),
                 .chroma = std::move(chroma)};
  });
}

void dwell_frame_free(dwell_frame* frame) { destroy(frame); }
