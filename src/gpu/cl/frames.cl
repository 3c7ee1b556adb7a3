// Resizes, converts and normalises frames, a pixel to a work-item, in the integers that the CPU
// uses. vision/task/gpu_preprocessor.cpp says what the structs hold. A colour has red in its lowest
// byte, and an index of 0 means down, and of 1 across.

typedef struct {
  int origin, strides[2], shifts[2];
} Component;

typedef struct {
  int images, height, width, channels;
  int image_pitch, row_pitch, pixel_pitch, channel_offsets[3];
  int pad_colour, is_yuv;
  int black, luma, red_v, green_u, green_v, blue_u;
  Component components[3];
} Batch;

typedef struct {
  int first, count, taps, is_filtered_first;
} Axis;

INLINE uint count_pixels(const Args a) {
  GLOBAL const Batch* batch = (GLOBAL const Batch*)a.words;
  return batch->images * batch->height * batch->width;
}

INLINE int to_level(int sum, int bits) { return min(max((sum + (1 << (bits - 1))) >> bits, 0), 255); }

INLINE void read_pixel(const Args a, GLOBAL const Batch* batch, int y, int x, int* levels) {
  EACH(c, 3) {
    GLOBAL const Component* from = &batch->components[c];
    levels[c] = a.frame[from->origin + (long)(y >> from->shifts[0]) * from->strides[0] +
                        (long)(x >> from->shifts[1]) * from->strides[1]];
  }
  if (batch->is_yuv) {
    const int luma = (levels[0] - batch->black) * batch->luma;
    const int u = levels[1] - 128;
    const int v = levels[2] - 128;
    levels[0] = to_level(luma + v * batch->red_v, COLOUR_BITS);
    levels[1] = to_level(luma + u * batch->green_u + v * batch->green_v, COLOUR_BITS);
    levels[2] = to_level(luma + u * batch->blue_u, COLOUR_BITS);
  }
  if (batch->channels == 1) {
    const int weights[3] = {GREY_WEIGHTS};
    levels[0] = to_level(levels[0] * weights[0] + levels[1] * weights[1] + levels[2] * weights[2],
                         COLOUR_BITS);
  }
}

// Pixels are rounded between the two axes.
INLINE int resample(const Args a, GLOBAL const Axis* axes, int y, int x) {
  GLOBAL const int* words = (GLOBAL const int*)a.words;
  const int is_down_first = axes[0].is_filtered_first;
  GLOBAL const int* down = words + axes[0].taps + 3 * y;
  GLOBAL const int* across = words + axes[1].taps + 3 * x;
  GLOBAL const int* inner = is_down_first ? down : across;
  GLOBAL const int* outer = is_down_first ? across : down;
  int sums[3] = {0, 0, 0};
  ROLLED for (int line = 0; line < outer[1]; ++line) {
    int line_sums[3] = {0, 0, 0};
    ROLLED for (int tap = 0; tap < inner[1]; ++tap) {
      int levels[3];
      read_pixel(a, (GLOBAL const Batch*)a.words, down[0] + (is_down_first ? tap : line),
                 across[0] + (is_down_first ? line : tap), levels);
      EACH(c, 3) line_sums[c] += levels[c] * words[inner[2] + tap];
    }
    EACH(c, 3) sums[c] += to_level(line_sums[c], WEIGHT_BITS) * words[outer[2] + line];
  }
  return to_level(sums[0], WEIGHT_BITS) | to_level(sums[1], WEIGHT_BITS) << 8 |
         to_level(sums[2], WEIGHT_BITS) << 16;
}

INLINE void compute(const Args a, uint item) {
  GLOBAL const Batch* batch = (GLOBAL const Batch*)a.words;
  const int x = item % batch->width;
  const int y = item / batch->width % batch->height;
  const int image = item / batch->width / batch->height;
  GLOBAL const Axis* axes = (GLOBAL const Axis*)(batch + 1) + 2 * image;
  const int row = y - axes[0].first;
  const int column = x - axes[1].first;
  const bool shows_frame = row >= 0 && row < axes[0].count && column >= 0 && column < axes[1].count;
  const int colour = shows_frame ? resample(a, axes, row, column) : batch->pad_colour;
  GLOBAL Element* pixel = (GLOBAL Element*)a.images + image * batch->image_pitch +
                          y * batch->row_pitch + x * batch->pixel_pitch;
  ROLLED for (int c = 0; c < batch->channels; ++c) {
    const int level = colour >> (8 * c) & 255;
    pixel[batch->channel_offsets[c]] = ((GLOBAL const Element*)a.table)[256 * c + level];
  }
}
