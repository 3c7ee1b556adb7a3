#define Produced float

// How many taps of one axis count in an average's divisor.
INLINE int divisor_along(int first, int taps, int dilation, int size, int pad_end) {
  int count = 0;
  for (int tap = 0; tap < taps; ++tap) {
    const int index = first + tap * dilation;
    count += COUNTS_PADDING ? index < size + pad_end : index >= 0 && index < size;
  }
  return count;
}

// Floats add up in the CPU's order, column by column, as a rounding to 8 bits may follow.
INLINE void produce(const Args a, int n, int c, int y, int x, float* values) {
  const int top = y * STRIDE_Y - PAD_Y, left = x * STRIDE_X - PAD_X;
  int bytes[4] = {0, 0, 0, 0};
  float totals[4] = {0, 0, 0, 0};
  EACH(i, 4) values[i] = IS_MAX ? MINUS_INFINITY : 0.0f;
  for (int tap_x = 0, columns = 0; tap_x < TAPS_X; ++tap_x) {
    const int column = left + tap_x * DILATION_X;
    float parts[4] = {0, 0, 0, 0}, sums[4] = {0, 0, 0, 0};
    for (int tap_y = 0, rows = 0; tap_y < TAPS_Y; ++tap_y) {
      const int row = top + tap_y * DILATION_Y;
      const bool is_inside = (uint)row < IN_H && (uint)column < IN_W;
      // Reading a pixel in any case lets all the loads start together.
      uint quad[4];
      float v[4];
      read_input(a, n, c, is_inside ? row : 0, is_inside ? column : 0, quad);
      unpack_quad(input_TYPE, quad, v);
      if (!is_inside) continue;
      EACH(i, IS_MAX ? 4 : 0) values[i] = larger(values[i], v[i]);
      EACH(i, 4) bytes[i] += (int)v[i] - IN_ZERO;
      add_as_cpu(TAPS_Y < CPU_STRETCH ? 0 : rows++, v, parts, sums);
    }
    EACH(i, 4) sums[i] += parts[i];
    if (IS_MAX || (uint)column >= IN_W) continue;
    add_as_cpu(TAPS_X < CPU_STRETCH ? 0 : columns++, sums, values, totals);
  }
  if (IS_MAX) return;
  const float count = max(1, divisor_along(top, TAPS_Y, DILATION_Y, IN_H, PAD_END_Y) *
                                 divisor_along(left, TAPS_X, DILATION_X, IN_W, PAD_END_X));
  EACH(i, 4) {
    values[i] = input_TYPE == U8 ? times((float)bytes[i], over(IN_SCALE, times(OUT_SCALE, count)))
                                 : over(totals[i] + values[i], count);
  }
}
