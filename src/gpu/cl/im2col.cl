// Reads a convolution's input as the rows of a matrix: for each output pixel, the channels under
// each tap of the window in turn. Rows are read in units of four words.
//
// With IS_VECTOR, a unit is one aligned load, found by `locate_unit`. It may then reach beyond the
// tensor's channels, and what it finds there is masked. Otherwise a unit is made of `input_element`s.

#define UNIT (4 * LANES)
#define FILL_WORD (FILL * 0x01010101u)

typedef struct {
  int n, y, x;
  bool exists;
} Pixel;

// Moves from an output's row or column to the one that a tap reads, if there is one.
INLINE bool follow_tap(int* index, int tap, int stride, int dilation, int pad, int size) {
#if IS_TRANSPOSED
  const int spread = *index + pad - tap * dilation;
  *index = spread / stride;
  return spread >= 0 && spread % stride == 0 && *index < size;
#else
  *index = *index * stride + tap * dilation - pad;
  return IS_POINTWISE || (uint)*index < (uint)size;
#endif
}

INLINE Pixel under_tap(const Args a, Pixel p, uint tap) {
  p.exists &= tap < TAPS_Y * TAPS_X;
  p.exists &= follow_tap(&p.y, tap / TAPS_X, TAP_STRIDE_Y, DILATION_Y, TAP_PAD_Y, SOURCE_H);
  p.exists &= follow_tap(&p.x, tap % TAPS_X, TAP_STRIDE_X, DILATION_X, TAP_PAD_X, SOURCE_W);
  return p;
}

// Starts the loads of one unit.
INLINE void fetch_unit(const Args a, Pixel p, int group, uint unit, uint* w) {
#if IS_VECTOR
  const uint tap = TAPS_Y * TAPS_X == 1 ? 0 : unit / (TAP_DEPTH / UNIT);
  const int column = unit * UNIT - tap * TAP_DEPTH;
  p = under_tap(a, p, tap);
  EACH(i, 4) w[i] = FILL_WORD;
  if (p.exists && column < TAP_DEPTH) {
    load_global(locate_unit(a, p.n, group * TAP_DEPTH + column, p.y, p.x), 4, w);
  }
#else
  EACH(quad, LANES) {
    Sum v[4];
    EACH(i, 4) {
      const uint column = unit * UNIT + 4 * quad + i;
      const Pixel q = under_tap(a, p, column / TAP_DEPTH);
      v[i] = FILL;
      if (q.exists) v[i] = input_element(a, q.n, group * TAP_DEPTH + column % TAP_DEPTH, q.y, q.x);
    }
#if TYPE == U8
    w[quad] = pack_bytes(v);
#else
    pack_quad(TYPE, v, w + quad * QUAD_WORDS);
#endif
  }
#endif
}

// Makes a fetched unit ready to multiply, and stores it.
INLINE void put_unit(const Args a, Pixel p, uint unit, uint* w, LOCAL uint* to) {
#if HAS_HEAD
  // Under one condition, the loads of all operands overlap. No quad beyond the channels counts.
  if (p.exists && unit * UNIT < SOURCE_C) {
    EACH(quad, LANES) {
      const int c = unit * UNIT + 4 * quad;
      uint* words = w + quad * QUAD_WORDS;
      head(a, words, p.n, SOURCE_C % UNIT == 0 ? c : min(c, (SOURCE_C - 1) / 4 * 4), p.y, p.x, words);
    }
  }
#endif
#if IS_RAGGED
  const uint lanes = lanes_of_unit(unit * UNIT % TAP_DEPTH);
  EACH(i, 4) {
    const uint both = lanes >> LANES * i;
    w[i] &= (both & 1) * 0xFFFFu + (both >> (LANES - 1) & 1) * 0xFFFF0000u;
  }
#endif
  store_local(to, 4, w);
}

// The work-items share out `pixels` times `units` in rounds. Long runs of channels are best read
// with a pixel's units side by side, and anything else with a constant unit and pixels side by side.
#if HAS_RUNS
#define ROUNDS_FOR(pixels, units) CEIL_DIV((pixels) * (units), THREADS)
#define PIXEL_IN(round, pixels, units) \
  (THREADS % (units) == 0 ? round * (THREADS / (units)) + LOCAL_ID / (units) \
                          : (round * THREADS + LOCAL_ID) / (units))
#define UNIT_IN(round, pixels, units) ((round * THREADS % (units) + LOCAL_ID) % (units))
#else
#define ROUNDS_FOR(pixels, units) (CEIL_DIV(pixels, THREADS) * (units))
#define PIXEL_IN(round, pixels, units) (round / (units) * THREADS + LOCAL_ID)
#define UNIT_IN(round, pixels, units) (round % (units))
#endif
