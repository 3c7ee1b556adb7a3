// How each named form of YUV lies in one buffer.
#include "vision/yuv_forms.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "graph/shape.h"
#include "vision/framing.h"
#include "vision/pixels.h"

namespace dwell::vision {
namespace {

enum class Planes : uint8_t {
  one,    ///< two pixels and their U and V in four bytes
  two,    ///< luma, then pairs of U and V
  three,  ///< luma, U and V
};

struct YuvForm {
  std::string_view name;
  Planes planes;
  /// The pixels that a colour sample covers.
  int across;
  int down;
  /// Whether V comes before U or, in one plane, colour before luma.
  bool is_swapped = false;
};

constexpr auto kYuvForms = std::to_array<YuvForm>({
    {"nv12", Planes::two, 2, 2},
    {"nv21", Planes::two, 2, 2, true},
    {"i420", Planes::three, 2, 2},
    {"yv12", Planes::three, 2, 2, true},
    {"i422", Planes::three, 2, 1},
    {"i444", Planes::three, 1, 1},
    {"yuyv", Planes::one, 2, 1},
    {"uyvy", Planes::one, 2, 1, true},
});

const YuvForm& form_named(const std::string& name) {
  const auto* const found = std::ranges::find(kYuvForms, name, &YuvForm::name);
  if (found != kYuvForms.end()) return *found;
  std::string names;
  for (const YuvForm& form : kYuvForms) names += text(names.empty() ? "" : ", ", form.name);
  fail<InputError>("unknown YUV form '", name, "'; expected one of ", names);
}

/// All in bytes.
struct YuvLayout {
  explicit YuvLayout(const YuvFormat& format) : form(form_named(format.form)) {
    constexpr int64_t kLongestRow = int64_t{1} << 31;
    check_image_size("the frame", format.width, format.height);
    const int64_t shortest =
        form.planes == Planes::one ? 4 * ceil_div(format.width, 2) : format.width;
    row = format.row_stride == 0 ? shortest : format.row_stride;
    require<InputError>(row >= shortest && row < kLongestRow, "a row of ", format.width,
                        " pixels in ", form.name, " cannot have a stride of ", row, " bytes");
    size = luma_plane = row * format.height;
    chroma_row = row;
    if (form.planes == Planes::one) return;
    chroma_row = ceil_div(row, form.across) * (form.planes == Planes::two ? 2 : 1);
    chroma_plane = chroma_row * ceil_div(format.height, form.down);
    size += chroma_plane * (form.planes == Planes::two ? 1 : 2);
  }

  const YuvForm& form;
  int64_t row = 0;
  int64_t chroma_row = 0;
  int64_t luma_plane = 0;
  int64_t chroma_plane = 0;
  int64_t size = 0;
};

}  // namespace

int64_t yuv_bytes(const YuvFormat& format) { return YuvLayout(format).size; }

}  // namespace dwell::vision

namespace dwell {

Frame yuv_frame(std::span<const uint8_t> bytes, const YuvFormat& format) {
  using vision::Planes;
  const vision::YuvLayout layout(format);
  const vision::YuvForm& form = layout.form;
  require<InputError>(std::ssize(bytes) == layout.size, "a frame of ", format.width, "x",
                      format.height, " pixels in ", form.name, " has ", layout.size,
                      " bytes, but this one has ", bytes.size());
  Frame frame{.pixels = bytes.data(),
              .height = format.height,
              .width = format.width,
              .channels = 1,
              .row_stride = layout.row};
  Chroma chroma{.row_stride = layout.chroma_row,
                .across = form.across,
                .down = form.down,
                .matrix = format.matrix,
                .range = format.range};
  if (form.planes == Planes::one) {
    frame.pixels += form.is_swapped ? 1 : 0;
    frame.pixel_stride = 2;
    chroma.u = bytes.data() + (form.is_swapped ? 0 : 1);
    chroma.v = chroma.u + 2;
    chroma.sample_stride = 4;
  } else {
    const bool has_pairs = form.planes == Planes::two;
    chroma.u = bytes.data() + layout.luma_plane;
    chroma.v = chroma.u + (has_pairs ? 1 : layout.chroma_plane);
    chroma.sample_stride = has_pairs ? 2 : 1;
    if (form.is_swapped) std::swap(chroma.u, chroma.v);
  }
  frame.chroma = std::move(chroma);
  [[maybe_unused]] const vision::Pixels checked(frame);
  return frame;
}

}  // namespace dwell
