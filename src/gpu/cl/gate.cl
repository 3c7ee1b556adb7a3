// The mean of each channel, from an image or from the sums of its tiles. With HAS_LAYERS, the two
// fully connected layers of a squeeze-and-excite gate follow. SPLITS work-groups share an image:
// they divide the channels of the last layer among them, and each computes all that comes before.
//
// Every layer is a sum over rows for each quad. Work-items divide the rows into slices, and add
// those up through local memory.

#define QUADS_FOR(channels) CEIL_DIV(channels, 4)
#define SLICES_FOR(quads) (THREADS / (quads))

// Leaves the totals with the first slice, whose work-items are numbered as the quads.
INLINE void add_up_slices(LOCAL uint* memory, int quads, int slices, Sum* sums) {
  UNROLL for (int left = slices; left > 1; left = CEIL_DIV(left, 16)) {
    const int kept = CEIL_DIV(left, 16);
    uint bits[4];
    EACH(i, 4) bits[i] = BITS_OF_SUM(sums[i]);
    store_local(memory + 4 * LOCAL_ID, 4, bits);
    BARRIER();
    EACH(other, CEIL_DIV(left, kept) - 1) {
      const uint item = LOCAL_ID + (other + 1) * kept * quads;
      if (LOCAL_ID >= kept * quads || item >= left * quads) continue;
      load_local(memory + 4 * item, 4, bits);
      EACH(i, 4) sums[i] += SUM_OF_BITS(bits[i]);
    }
    BARRIER();
  }
}

#if FOLLOWS_CPU

// The order of cpu/kernels/mean.simd.cpp: the pixels of a row two by two, and then the rows so.

INLINE void read_pixel(const Args a, int n, int c, int y, int x, float* v) {
  uint quad[4];
  read_input(a, n, c, y, x, quad);
#if HAS_HEAD
  head(a, quad, n, c, y, x, quad);
#endif
  unpack_quad(F32, quad, v);
}

INLINE void add_up_row(const Args a, int n, int c, int y, float* sums) {
  float parts[4] = {0.0f, 0.0f, 0.0f, 0.0f}, totals[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  _Pragma("unroll 4") for (int x = 0; x < ROW_WIDTH; x += 2) {
    float pair[4], second[4];
    read_pixel(a, n, c, y, x, pair);
    read_pixel(a, n, c, y, min(x + 1, ROW_WIDTH - 1), second);
    EACH(i, 4) if (x + 1 < ROW_WIDTH) pair[i] += second[i];
    add_as_cpu(x / 2, pair, parts, totals);
  }
  EACH(i, 4) sums[i] = totals[i] + parts[i];
}

// Each slice takes a row, and the first adds up the rows. There is an even number of slices.
INLINE void add_up_rows(const Args a, int n, int c, int quads, LOCAL uint* memory, Sum* sums) {
  const int height = ROWS / ROW_WIDTH;
  const int slices = SLICES_FOR(quads) / 2 * 2;
  const int slice = LOCAL_ID / quads;
  float totals[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  ROLLED for (int top = 0; top < height; top += slices) {
    float row[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    uint bits[2][4];
    if (slice < slices && top + slice < height && c < CHANNELS) add_up_row(a, n, c, top + slice, row);
    pack_quad(F32, row, bits[0]);
    store_local(memory + 4 * LOCAL_ID, 4, bits[0]);
    BARRIER();
    EACH(pair, slices / 2) {
      if (slice != 0 || top + 2 * pair >= height) continue;
      EACH(side, 2) load_local(memory + 4 * (LOCAL_ID + (2 * pair + side) * quads), 4, bits[side]);
      EACH(i, 4) row[i] = as_float(bits[0][i]) + as_float(bits[1][i]);
      add_as_cpu(top / 2 + pair, row, sums, totals);
    }
    BARRIER();
  }
  EACH(i, 4) sums[i] += totals[i];
}

#else

INLINE void add_up_rows(const Args a, int n, int c, int quads, LOCAL uint* memory, Sum* sums) {
  const int slices = min(SLICES_FOR(quads), MOST_ROWS);
  Sum totals[4] = {0, 0, 0, 0};
  if (LOCAL_ID / quads < slices && c < CHANNELS) {
    _Pragma("unroll 4") for (uint row = LOCAL_ID / quads; row < ROWS; row += slices) {
      uint quad[4];
      read_input(a, n, c, row / ROW_WIDTH, row % ROW_WIDTH, quad);
      EACH(i, 4) {
        sums[i] += input_TYPE == U8 ? (Sum)(quad[0] >> 8 * i & 255)
                                    : (Sum)element_of(input_TYPE, quad, i);
      }
      if (IS_LONG) carry_quad(sums, totals);
    }
    EACH(i, 4) if (IS_LONG) sums[i] += totals[i];
  }
  add_up_slices(memory, quads, slices, sums);
}

#endif

INLINE void take_mean(const Args a, int n, int first_quad, int quads, LOCAL uint* memory,
                      uint* result) {
  const int c = 4 * (first_quad + LOCAL_ID % quads);
  Sum sums[4] = {0, 0, 0, 0};
  add_up_rows(a, n, c, quads, memory, sums);
  float mean[4];
  EACH(i, 4) {
    mean[i] = TYPE == U8 ? times((float)(sums[i] - MEAN_OFFSET), as_float((uint)MEAN_SCALE))
                         : over(sums[i], as_float((uint)MEAN_SCALE));
  }
  if (LOCAL_ID < quads && c < CHANNELS) finish_mean(a, mean, n, c, 0, 0, result);
}

#if HAS_LAYERS

// Float16 holds the weights of an 8-bit layer exactly, less their zero points.
#define WEIGHT_TYPE (TYPE == F32 ? F32 : F16)
#define MEAN_QUADS QUADS_FOR(CHANNELS)
#define HIDDEN_QUADS QUADS_FOR(HIDDEN)
#define OUT_QUADS CEIL_DIV(QUADS_FOR(OUT_C), SPLITS)
#define ROWS_EACH(rows, quads) CEIL_DIV(rows, min(SLICES_FOR(quads), rows))

// Float32 adds up this many products of a byte and such a weight exactly. Converting each one would
// take longer than all the rest.
#define EXACT_ROWS 128

// Weights are packed as [row][pitch quads], and end in a row of zeros.
INLINE void connect(GLOBAL const uchar* weights, GLOBAL const uchar* bias, LOCAL const float* x,
                    int rows, int pitch, int first_quad, int quads, LOCAL uint* memory, Sum* sums) {
  const int each = ROWS_EACH(rows, quads);
  const int slices = CEIL_DIV(rows, each);
  const int quad = first_quad + LOCAL_ID % quads;
  const int slice = LOCAL_ID / quads;
  load_bias(bias, 4 * quad, sums);
  EACH(i, 4) if (slice != 0) sums[i] = 0;
  EACH(stretch, CEIL_DIV(each, EXACT_ROWS)) {
    const int end = min(each, (stretch + 1) * EXACT_ROWS);
    float parts[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    _Pragma("unroll 16") for (int count = stretch * EXACT_ROWS; count < end; ++count) {
      const int row = min(count * slices + slice, rows);
      uint w[4];
      load_table(weights, (row * pitch + quad) * QUAD_WORDS_OF(WEIGHT_TYPE),
                 QUAD_WORDS_OF(WEIGHT_TYPE), w);
      const float input = row < rows ? x[row] : 0.0f;
      EACH(i, 4) parts[i] = fma(element_of(WEIGHT_TYPE, w, i), input, parts[i]);
    }
    EACH(i, 4) sums[i] += (Sum)parts[i];
  }
  add_up_slices(memory, quads, slices, sums);
}

INLINE void share(const uint* quad, int quads, LOCAL float* to) {
  EACH(i, 4) if (LOCAL_ID < quads) to[4 * LOCAL_ID + i] = element_of(TYPE == U8 ? U8 : F32, quad, i);
  BARRIER();
}

#else
#define OUT_QUADS CEIL_DIV(QUADS_FOR(CHANNELS), SPLITS)
#endif

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  LOCAL uint* const memory = (LOCAL uint*)local_memory;
  const int n = GROUP_ID / SPLITS;
  const int first_quad = GROUP_ID % SPLITS * OUT_QUADS;
  const int c = 4 * (first_quad + LOCAL_ID);
  const bool has_result = LOCAL_ID < OUT_QUADS && c < OUT_C;
  uint quad[4] = {0, 0, 0, 0};
#if HAS_LAYERS
  uint squeeze_scales[4], excite_scales[4];
  COPY_TABLES;
  finish_squeeze_fetch(a, 4 * (LOCAL_ID % HIDDEN_QUADS), squeeze_scales);
  finish_excite_fetch(a, 4 * (first_quad + LOCAL_ID % OUT_QUADS), excite_scales);
  await_earlier_kernels();
  LOCAL float* const mean = (LOCAL float*)memory + 4 * THREADS;
  LOCAL float* const hidden = mean + 4 * MEAN_QUADS;
  Sum sums[4];
  take_mean(a, n, 0, MEAN_QUADS, memory, quad);
  share(quad, MEAN_QUADS, mean);
  connect(a.squeeze_weights, a.squeeze_bias, mean, CHANNELS, HIDDEN_QUADS, 0, HIDDEN_QUADS, memory,
          sums);
  if (LOCAL_ID < HIDDEN_QUADS) finish_squeeze_with(a, squeeze_scales, sums, n, 4 * LOCAL_ID, 0, 0, quad);
  share(quad, HIDDEN_QUADS, hidden);
  connect(a.excite_weights, a.excite_bias, hidden, HIDDEN, SPLITS * OUT_QUADS, first_quad,
          OUT_QUADS, memory, sums);
  if (has_result) finish_excite_with(a, excite_scales, sums, n, c, 0, 0, quad);
#else
  await_earlier_kernels();
  take_mean(a, n, first_quad, OUT_QUADS, memory, quad);
#endif
  if (has_result) write_output(a, n, c, 0, 0, quad);
}
