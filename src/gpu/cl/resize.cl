// `samples` holds {low, high, weight, unused} for each output row, and then for each column.

#define Produced float

INLINE float blend(float low, float high, uint weight) {
  const float share = as_float(weight);
  return input_TYPE == U8 ? low + times(high - low, share)
                          : times(low, 1.0f - share) + times(high, share);
}

INLINE void produce(const Args a, int n, int c, int y, int x, float* values) {
  uint row[4], column[4], quad[4];
  load_table(a.samples, 4 * y, 4, row);
  load_table(a.samples, 4 * (OUT_H + x), 4, column);
  float corners[4][4];
  EACH(corner, IS_LINEAR ? 4 : 1) {
    read_input(a, n, c, row[corner / 2], column[corner % 2], quad);
    unpack_quad(input_TYPE, quad, corners[corner]);
  }
  EACH(i, 4) {
    values[i] = !IS_LINEAR ? corners[0][i]
                           : blend(blend(corners[0][i], corners[1][i], column[2]),
                                   blend(corners[2][i], corners[3][i], column[2]), row[2]);
  }
}
