// A depthwise convolution, with the convolution that EXPANDS its input and the one that PROJECTS
// its output, if they are there. A work-group makes a tile of TILE_H by TILE_W pixels, and takes the
// channels in chunks. Three arrays in local memory stand in for the tensors between the layers:
//   source    the expansion's input, for the pixels of the window that lie in the image
//   window    one chunk of the filter's input, padding included
//   filtered  one chunk of the filter's output; or if the kernel SUMS it, each patch's sum
// Without a projection, SPLITS work-groups divide the chunks of a tile among them.
//
// A dilated filter is a plain one on each lattice of pixels that are SPACING apart. A tile lies on one.

#define TILE_PIXELS (TILE_H * TILE_W)
#define CHUNK_STEPS (CHUNK / (8 * LANES))
#define PATCHES_X (TILE_W / PATCH_W)
#define PATCHES (TILE_H / PATCH_H * PATCHES_X)
#define FILTERED_PITCH PITCH_FOR(CHUNK_STEPS)
// A padding channel's epilogue must still read operands that exist.
#define EXISTING(c) (PADDED_CHANNELS == CHANNELS ? (c) : min(c, (CHANNELS - 1) / 4 * 4))

// A tile along the rows or the columns.
typedef struct {
  int first_output;
  // The lattice's first input and how many it has, and where among them the window starts.
  int origin, inputs, start;
} Span;

typedef struct {
  int n, index;
  Span y, x;
} Tile;

INLINE Span span_of(uint index, int tile, int spacing, int stride, int pad, int size) {
  Span span;
  span.first_output = index / spacing * tile * spacing + index % spacing;
  const int corner = span.first_output * stride - pad;
  span.origin = (corner % spacing + spacing) % spacing;
  span.inputs = CEIL_DIV(size - span.origin, spacing);
  span.start = (corner - span.origin) / spacing;
  return span;
}

// From a pixel of the tile's lattice to the same one of the image.
INLINE Pixel in_image(Tile t, Pixel p) {
  p.y = t.y.origin + p.y * SPACING_Y, p.x = t.x.origin + p.x * SPACING_X;
  return p;
}

#if EXPANDS

#define SOURCE_PIXELS (SOURCE_ROWS * SOURCE_COLUMNS)
#define SOURCE_PITCH PITCH_FOR(EXPAND_STEPS)
#define SOURCE_UNITS (2 * EXPAND_STEPS)
#define SOURCE_ROUNDS ROUNDS_FOR(SOURCE_PIXELS, SOURCE_UNITS)

INLINE Pixel source_pixel(const Args a, Tile t, uint index) {
  const int y = max(t.y.start, 0) + index / SOURCE_COLUMNS;
  const int x = max(t.x.start, 0) + index % SOURCE_COLUMNS;
  const Pixel p = {t.n, y, x,
                   index < SOURCE_PIXELS && y < min(t.y.inputs, t.y.start + WINDOW_H) &&
                       x < min(t.x.inputs, t.x.start + WINDOW_W)};
  return p;
}

INLINE void load_source(const Args a, Tile t, LOCAL uint* source) {
  uint staged[SOURCE_ROUNDS][4];
  EACH(round, SOURCE_ROUNDS) {
    fetch_unit(a, in_image(t, source_pixel(a, t, PIXEL_IN(round, SOURCE_PIXELS, SOURCE_UNITS))), 0,
               UNIT_IN(round, SOURCE_PIXELS, SOURCE_UNITS), staged[round]);
  }
  EACH(round, SOURCE_ROUNDS) {
    const uint pixel = PIXEL_IN(round, SOURCE_PIXELS, SOURCE_UNITS);
    const uint unit = UNIT_IN(round, SOURCE_PIXELS, SOURCE_UNITS);
    if (pixel >= SOURCE_PIXELS) continue;
    put_unit(a, in_image(t, source_pixel(a, t, pixel)), unit, staged[round],
             source + pixel * SOURCE_PITCH + 4 * unit);
  }
}

// No chunk writes to the padding, so it is filled once.
INLINE void pad_window(const Args a, Tile t, LOCAL uint* window) {
  if (t.y.start >= 0 && t.y.start + WINDOW_H <= t.y.inputs && t.x.start >= 0 &&
      t.x.start + WINDOW_W <= t.x.inputs) {
    return;
  }
  const uint padding[4] = {PADDING_WORD, PADDING_WORD, PADDING_WORD, PADDING_WORD};
  for (int i = LOCAL_ID; i < WINDOW_WORDS / 4; i += THREADS) store_local(window + 4 * i, 4, padding);
}

INLINE void expand(const Args a, Tile t, int chunk, LOCAL const uint* source, LOCAL uint* window) {
  const int lane = LOCAL_ID % 32;
  const uint warp = LOCAL_ID / 32;
  const int within = warp % (CHUNK / 32) * 32 + lane / 4 * 4;
  const int c = chunk * CHUNK + within;
  const int first_step = (chunk * (CHUNK / 32) + warp % (CHUNK / 32)) * EXPAND_STEPS;
  EACH(round, EXPAND_ROUNDS) {
    const int first = 8 * EXPAND_TILES * (round * (THREADS / CHUNK) + warp / (CHUNK / 32));
    if (first >= SOURCE_PIXELS) continue;
    Sum sums[EXPAND_TILES][2][4];
    start_tiles(a.expand_bias, c, EXPAND_TILES, sums);
    EACH(step, EXPAND_STEPS) {
      const Fragment weights = load_fragment(a.expand_weights, first_step + step, lane);
      EACH(tile, EXPAND_TILES) {
        multiply(weights, source + (first + 8 * tile) * SOURCE_PITCH + 8 * step, SOURCE_PITCH, lane,
                 sums[tile]);
      }
    }
    EACH(tile, EXPAND_TILES) EACH(pixel, 2) {
      const Pixel p = source_pixel(a, t, first + 8 * tile + lane % 4 * 2 + pixel);
      const int place = (p.y - t.y.start) * WINDOW_W + p.x - t.x.start;
      uint quad[4];
      finish_expand(a, sums[tile][pixel], 0, EXISTING(c), 0, 0, quad);
      if (p.exists) store_local(window + place * WINDOW_PITCH + within / LANES, QUAD_WORDS, quad);
    }
  }
}

#else

#define WINDOW_PIXELS (WINDOW_H * WINDOW_W)
#define WINDOW_UNITS (CHUNK / UNIT)
#define WINDOW_ROUNDS ROUNDS_FOR(WINDOW_PIXELS, WINDOW_UNITS)

INLINE Pixel window_pixel(const Args a, Tile t, uint index) {
  const int y = t.y.start + index / WINDOW_W, x = t.x.start + index % WINDOW_W;
  const Pixel p = {t.n, y, x, index < WINDOW_PIXELS && (uint)y < t.y.inputs && (uint)x < t.x.inputs};
  return in_image(t, p);
}

INLINE void fetch_window(const Args a, Tile t, int chunk, uint staged[WINDOW_ROUNDS][4]) {
  EACH(round, WINDOW_ROUNDS) {
    fetch_unit(a, window_pixel(a, t, PIXEL_IN(round, WINDOW_PIXELS, WINDOW_UNITS)), 0,
               chunk * WINDOW_UNITS + UNIT_IN(round, WINDOW_PIXELS, WINDOW_UNITS), staged[round]);
  }
}

INLINE void put_window(const Args a, Tile t, int chunk, uint staged[WINDOW_ROUNDS][4],
                       LOCAL uint* window) {
  EACH(round, WINDOW_ROUNDS) {
    const uint pixel = PIXEL_IN(round, WINDOW_PIXELS, WINDOW_UNITS);
    const uint unit = UNIT_IN(round, WINDOW_PIXELS, WINDOW_UNITS);
    if (pixel >= WINDOW_PIXELS) continue;
    put_unit(a, window_pixel(a, t, pixel), chunk * WINDOW_UNITS + unit, staged[round],
             window + pixel * WINDOW_PITCH + 4 * unit);
  }
}

#endif

INLINE void filter_chunk(const Args a, Tile t, int chunk, LOCAL const uint* window,
                   LOCAL uint* filtered) {
  const int within = LOCAL_ID % (CHUNK / 4) * 4;
  const int c = chunk * CHUNK + within;
  uint scales[4];
  finish_filter_fetch(a, EXISTING(c), scales);
  // All work-items take every round, as PoCL 3.1 miscompiles this loop if some leave it early.
  ROLLED for (int round = 0; round < CEIL_DIV(PATCHES * CHUNK / 4, THREADS); ++round) {
    const uint patch = (round * THREADS + LOCAL_ID) / (CHUNK / 4);
    if (patch >= PATCHES) continue;
    const int top = patch / PATCHES_X * PATCH_H, left = patch % PATCHES_X * PATCH_W;
    PatchSum sums[PATCH_H][PATCH_W][4];
    filter_patch(a, window + (top * STRIDE_Y * WINDOW_W + left * STRIDE_X) * WINDOW_PITCH +
                        within / LANES, c, sums);
    float total[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    // Bytes add up two to a word, as no patch has enough of them to fill 16 bits.
    uint byte_totals[2] = {0, 0};
    EACH(row, PATCH_H) EACH(column, PATCH_W) {
      uint quad[4];
#if PROJECTS
      const int pixel = (top + row) * TILE_W + left + column;
      finish_filter_with(a, scales, sums[row][column], 0, EXISTING(c), 0, 0, quad);
      store_local(filtered + pixel * FILTERED_PITCH + within / LANES, QUAD_WORDS, quad);
#else
      const int y = t.y.first_output + (top + row) * SPACING_Y;
      const int x = t.x.first_output + (left + column) * SPACING_X;
      if (!IS_INSIDE(y, x) || (PADDED_CHANNELS != CHANNELS && c >= CHANNELS)) continue;
      finish_filter_with(a, scales, sums[row][column], t.n, c, y, x, quad);
      write_output(a, t.n, c, y, x, quad);
      if (output_TYPE == U8) {
        EACH(i, 2) byte_totals[i] += pick_bytes(quad[0], 0, i == 0 ? 0x4140 : 0x4342);
      } else {
        EACH(i, 4) total[i] += element_of(output_TYPE, quad, i);
      }
#endif
    }
#if SUMS
    EACH(i, output_TYPE == U8 ? 4 : 0) total[i] = (float)(byte_totals[i / 2] >> i % 2 * 16 & 0xFFFF);
    uint bits[4];
    pack_quad(F32, total, bits);
    store_local(filtered + patch * CHUNK + within, 4, bits);
#endif
  }
}

#if SUMS

INLINE void write_sums(const Args a, Tile t, int chunk, LOCAL const uint* filtered) {
  if (LOCAL_ID >= CHUNK) return;
  float total = 0.0f;
  EACH(patch, PATCHES) total += as_float(filtered[patch * CHUNK + LOCAL_ID]);
  const int row = t.n * TILES_Y * TILES_X + t.index;
  ((GLOBAL float*)a.sums)[row * PADDED_CHANNELS + chunk * CHUNK + LOCAL_ID] = total;
}

#endif
#if PROJECTS

#define FIRST_PANEL (LOCAL_ID / 32 % PANEL_WARPS * PANELS)
#define PANEL_CHANNEL(panel) (32 * (FIRST_PANEL + panel) + LOCAL_ID % 32 / 4 * 4)
#define FIRST_PIXEL (LOCAL_ID / 32 / PANEL_WARPS * TILES * 8)

INLINE void project(const Args a, int chunk, LOCAL const uint* filtered,
                    Sum sums[PANELS][TILES][2][4]) {
  if (FIRST_PIXEL >= TILE_PIXELS) return;
  EACH(step, CHUNK_STEPS) EACH(panel, PANELS) {
    const int index = ((FIRST_PANEL + panel) * CHUNKS + chunk) * CHUNK_STEPS + step;
    const Fragment weights = load_fragment(a.project_weights, index, LOCAL_ID % 32);
    EACH(tile, TILES) {
      multiply(weights, filtered + (FIRST_PIXEL + 8 * tile) * FILTERED_PITCH + 8 * step,
               FILTERED_PITCH, LOCAL_ID % 32, sums[panel][tile]);
    }
  }
}

// All operands are read before any result is written, so that their loads overlap.
INLINE void write_projection(const Args a, Tile t, uint scales[PANELS][4],
                             Sum sums[PANELS][TILES][2][4]) {
  EACH(panel, PANELS) {
    const int c = PANEL_CHANNEL(panel);
    if (c >= OUT_C) continue;
    uint results[TILES][2][4];
    EACH(is_writing, 2) EACH(tile, TILES) EACH(pixel, 2) {
      const uint index = FIRST_PIXEL + 8 * tile + LOCAL_ID % 4 * 2 + pixel;
      const int y = t.y.first_output + index / TILE_W * SPACING_Y;
      const int x = t.x.first_output + index % TILE_W * SPACING_X;
      if (!is_writing) {
        finish_project_with(a, scales[panel], sums[panel][tile][pixel], t.n, c, min(y, OUT_H - 1),
                            min(x, OUT_W - 1), results[tile][pixel]);
      } else if (index < TILE_PIXELS && IS_INSIDE(y, x)) {
        write_output(a, t.n, c, y, x, results[tile][pixel]);
      }
    }
  }
}

#endif

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  COPY_TABLES;
  LOCAL uint* const window = (LOCAL uint*)local_memory;
  LOCAL uint* const filtered = window + WINDOW_WORDS;
  const int first_chunk = GROUP_ID % SPLITS * (CHUNKS / SPLITS);
  Tile t;
  t.n = GROUP_ID / SPLITS / (TILES_Y * TILES_X);
  t.index = GROUP_ID / SPLITS % (TILES_Y * TILES_X);
  t.y = span_of((uint)t.index / TILES_X, TILE_H, SPACING_Y, STRIDE_Y, PAD_Y, IN_H);
  t.x = span_of((uint)t.index % TILES_X, TILE_W, SPACING_X, STRIDE_X, PAD_X, IN_W);

#if PROJECTS
  Sum sums[PANELS][TILES][2][4];
  uint scales[PANELS][4];
  EACH(panel, PANELS) {
    start_tiles(a.project_bias, PANEL_CHANNEL(panel), TILES, sums[panel]);
    finish_project_fetch(a, PANEL_CHANNEL(panel), scales[panel]);
  }
#endif
#if EXPANDS
  LOCAL uint* const source = filtered + FILTERED_WORDS;
  pad_window(a, t, window);
  await_earlier_kernels();
  load_source(a, t, source);
  BARRIER();
#else
  uint staged[WINDOW_ROUNDS][4];
  await_earlier_kernels();
  fetch_window(a, t, first_chunk, staged);
#endif

  ROLLED for (int count = 0; count < CHUNKS / SPLITS; ++count) {
    const int chunk = first_chunk + count;
#if EXPANDS
    expand(a, t, chunk, source, window);
    BARRIER();
#else
    put_window(a, t, chunk, staged, window);
    BARRIER();
    if (count + 1 < CHUNKS / SPLITS) fetch_window(a, t, chunk + 1, staged);
#endif
    filter_chunk(a, t, chunk, window, filtered);
    BARRIER();
#if PROJECTS
    project(a, chunk, filtered, sums);
#elif SUMS
    write_sums(a, t, chunk, filtered);
#endif
  }
#if PROJECTS
  write_projection(a, t, scales, sums);
#endif
}
