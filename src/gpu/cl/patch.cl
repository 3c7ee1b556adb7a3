// A depthwise filter over one quad of channels, for a patch of PATCH_H by PATCH_W outputs. Each
// input is read from local memory once, and serves every output whose window holds it.

#define PATCH_IN_H ((PATCH_H - 1) * STRIDE_Y + FILTER_H)
#define PATCH_IN_W ((PATCH_W - 1) * STRIDE_X + FILTER_W)
#define INPUT_AT(y, x) (input + ((y) * WINDOW_W + (x)) * WINDOW_PITCH)

#if TYPE == U8

// Four rows of a quad are transposed into one word per channel, so that a dot product covers up to
// four taps. The weights are packed to match, as [output row][band of four rows][column][term].
// A last band of one row stays as it is, and one of two rows has two channels to a word.
#define PatchSum int
#define BANDS CEIL_DIV(PATCH_IN_H, 4)

INLINE void transpose_bytes(int rows, uint* w) {
  const uint low01 = pick_bytes(w[0], w[1], 0x5140), high01 = pick_bytes(w[0], w[1], 0x7362);
  if (rows == 1) {
    w[1] = w[2] = w[3] = w[0];
  } else if (rows == 2) {
    w[0] = w[1] = low01, w[2] = w[3] = high01;
  } else if (rows == 3) {
    const uint third = w[2];
    w[0] = pick_bytes(low01, third, 0x4410), w[1] = pick_bytes(low01, third, 0x5532);
    w[2] = pick_bytes(high01, third, 0x6610), w[3] = pick_bytes(high01, third, 0x7732);
  } else {
    const uint low23 = pick_bytes(w[2], w[3], 0x5140), high23 = pick_bytes(w[2], w[3], 0x7362);
    w[0] = pick_bytes(low01, low23, 0x5410), w[1] = pick_bytes(low01, low23, 0x7632);
    w[2] = pick_bytes(high01, high23, 0x5410), w[3] = pick_bytes(high01, high23, 0x7632);
  }
}

INLINE void filter_patch(const Args a, LOCAL const uint* input, int c,
                         PatchSum sums[PATCH_H][PATCH_W][4]) {
  EACH(y, PATCH_H) EACH(x, PATCH_W) load_bias(a.filter_bias, c, sums[y][x]);
  EACH(band, BANDS) EACH(column, PATCH_IN_W) {
    uint rows[4];
    EACH(i, 4) rows[i] = *INPUT_AT(min(4 * band + i, PATCH_IN_H - 1), column);
    transpose_bytes(PATCH_IN_H - 4 * band, rows);
    EACH(y, PATCH_H) EACH(x, PATCH_W) EACH(term, TERMS) {
      const int top = y * STRIDE_Y, tap = column - x * STRIDE_X;
      if (tap < 0 || tap >= FILTER_W || top >= 4 * band + 4 || top + FILTER_H <= 4 * band) continue;
      const int plane = ((y * BANDS + band) * FILTER_W + tap) * TERMS + term;
      uint w[4];
      load_table(a.filter + 4 * c, plane * PADDED_CHANNELS, 4, w);
      EACH(i, 4) sums[y][x][i] = dot_bytes(rows[i], w[i], sums[y][x][i]);
    }
  }
}

#else

#define FILTER_WORDS QUAD_WORDS_OF(FILTER_TYPE)

#if HAS_PAIRS && FILTER_TYPE == F16
#define PatchSum uint
#define START_QUAD(bias, sums) pack_quad(F16, bias, sums)
#define ADD_PRODUCTS(x, w, sums) EACH(i, 2) sums[i] = pair_fma(x[i], w[i], sums[i])
#else
#define PatchSum float
#define START_QUAD(bias, sums) EACH(i, 4) sums[i] = bias[i]
#define ADD_PRODUCTS(x, w, sums) \
  EACH(i, 4) sums[i] = fma(element_of(TYPE, x, i), element_of(FILTER_TYPE, w, i), sums[i])
#endif

INLINE void filter_patch(const Args a, LOCAL const uint* input, int c,
                         PatchSum sums[PATCH_H][PATCH_W][4]) {
  float bias[4];
  load_bias(a.filter_bias, c, bias);
  EACH(y, PATCH_H) EACH(x, PATCH_W) START_QUAD(bias, sums[y][x]);
  uint weights[FILTER_H][FILTER_W][FILTER_WORDS];
  EACH(row, PATCH_IN_H) {
    EACH(tap, row < FILTER_H ? FILTER_W : 0) {
      load_table(a.filter + c * SIZE_OF(FILTER_TYPE),
                 (row * FILTER_W + tap) * PADDED_CHANNELS / LANES_OF(FILTER_TYPE), FILTER_WORDS,
                 weights[row][tap]);
    }
    EACH(column, PATCH_IN_W) {
      uint quad[QUAD_WORDS];
      load_local(INPUT_AT(row, column), QUAD_WORDS, quad);
      EACH(y, PATCH_H) EACH(x, PATCH_W) {
        const uint tap_y = row - y * STRIDE_Y, tap_x = column - x * STRIDE_X;
        if (tap_y >= FILTER_H || tap_x >= FILTER_W) continue;
        ADD_PRODUCTS(quad, weights[tap_y][tap_x], sums[y][x]);
      }
    }
  }
}

#endif
