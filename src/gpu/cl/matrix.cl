// A convolution as a matrix product. A work-group makes TILE_PIXELS pixels of TILE_PANELS panels,
// and its warps divide the pixels, the panels and the input channels among them.
//
// Input channels pass through local memory in chunks. The next chunk's pixels and weights are on
// their way to registers while this one is multiplied.

#define TILE_PANELS (PANELS * PANEL_WARPS)
#define CHUNK_STEPS (STEPS * DEPTH_WARPS)
#define CHUNK_UNITS (2 * CHUNK_STEPS)
#define STRETCH_CHUNKS CEIL_DIV(64, STEPS)
#define PITCH PITCH_FOR(CHUNK_STEPS)
#define ROUNDS ROUNDS_FOR(TILE_PIXELS, CHUNK_UNITS)

INLINE void fetch_chunk(const Args a, int first, int group, int chunk, uint staged[ROUNDS][4]) {
  EACH(round, ROUNDS) {
    const uint pixel = PIXEL_IN(round, TILE_PIXELS, CHUNK_UNITS);
    const uint unit = UNIT_IN(round, TILE_PIXELS, CHUNK_UNITS);
    Pixel p = pixel_at(a, first + pixel);
    p.exists &= pixel < TILE_PIXELS;
    fetch_unit(a, p, group, chunk * CHUNK_UNITS + unit, staged[round]);
  }
}

#if HAS_NORM

// They lie behind the chunks in local memory.
#define STATISTICS(memory) ((LOCAL Statistics*)(memory + min(CHUNKS, 2) * TILE_PIXELS * PITCH))

INLINE void measure_pixels(const Args a, int first, LOCAL Statistics* statistics) {
  LOCAL Moments* const shares = (LOCAL Moments*)(statistics + TILE_PIXELS);
  EACH(round, TILE_PIXELS * NORM_TEAM / THREADS) {
    const uint share = round * THREADS + LOCAL_ID;
    const Pixel p = pixel_at(a, min(first + (int)(share / NORM_TEAM), PIXELS - 1));
    shares[share] = measure_share(a, p, share % NORM_TEAM);
  }
  BARRIER();
  EACH(round, CEIL_DIV(TILE_PIXELS, THREADS)) {
    const uint pixel = round * THREADS + LOCAL_ID;
    if (pixel < TILE_PIXELS) statistics[pixel] = add_up_shares(shares + pixel * NORM_TEAM);
  }
  BARRIER();
}

#endif

INLINE void put_chunk(const Args a, int first, int chunk, uint staged[ROUNDS][4], LOCAL uint* memory,
                      LOCAL uint* to) {
  EACH(round, ROUNDS) {
    const uint pixel = PIXEL_IN(round, TILE_PIXELS, CHUNK_UNITS);
    const uint unit = UNIT_IN(round, TILE_PIXELS, CHUNK_UNITS);
    if (pixel >= TILE_PIXELS) continue;
#if HAS_NORM
    normalize_unit(a, STATISTICS(memory)[pixel], chunk * CHUNK_UNITS + unit, staged[round]);
#endif
    put_unit(a, pixel_at(a, first + pixel), chunk * CHUNK_UNITS + unit, staged[round],
             to + pixel * PITCH + 4 * unit);
  }
}

// Leaves the totals with the warps that took the first input channels.
INLINE void add_up_depth(LOCAL uint* memory, int depth_warp, Sum sums[PANELS][TILES][2][4]) {
  const int stride = THREADS / DEPTH_WARPS;
  BARRIER();
  EACH(panel, PANELS) EACH(tile, TILES) EACH(pixel, 2) {
    uint bits[4];
    EACH(i, 4) bits[i] = BITS_OF_SUM(sums[panel][tile][pixel][i]);
    store_local(memory + 4 * (((panel * TILES + tile) * 2 + pixel) * THREADS + LOCAL_ID), 4, bits);
  }
  BARRIER();
  if (depth_warp != 0) return;
  EACH(panel, PANELS) EACH(tile, TILES) EACH(pixel, 2) EACH(other, DEPTH_WARPS - 1) {
    const int quad = ((panel * TILES + tile) * 2 + pixel) * THREADS + (other + 1) * stride;
    uint bits[4];
    load_local(memory + 4 * (quad + LOCAL_ID), 4, bits);
    EACH(i, 4) sums[panel][tile][pixel][i] += SUM_OF_BITS(bits[i]);
  }
}

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  COPY_TABLES;
  const int lane = LOCAL_ID % 32;
  const uint warp = LOCAL_ID / 32;
  const int first_tile = warp / PANEL_WARPS % PIXEL_WARPS * TILES;
  const int depth_warp = warp / (PANEL_WARPS * PIXEL_WARPS);
  const uint column = GROUP_ID % (GROUPS * COLUMNS);
  const int group = column / COLUMNS;
  const int first_pixel = GROUP_ID / (GROUPS * COLUMNS) * TILE_PIXELS;
  const int first_panel = column * TILE_PANELS + warp % PANEL_WARPS * PANELS;
  const int first_step = first_panel * CHUNKS * CHUNK_STEPS + depth_warp * STEPS;

  Sum sums[PANELS][TILES][2][4];
  Sum totals[PANELS][TILES][2][4] = {{{{0}}}};
  Fragment weights[STEPS][PANELS];
  uint scales[PANELS][4];
  EACH(panel, PANELS) {
    const int within = 32 * (first_panel + panel - group * COLUMNS * TILE_PANELS) + lane / 4 * 4;
    finish_fetch(a, group * GROUP_CHANNELS + min(within, (GROUP_CHANNELS - 1) / 4 * 4), scales[panel]);
    start_tiles(a.bias, 32 * (first_panel + panel) + lane / 4 * 4, TILES, sums[panel]);
    EACH(tile, TILES) EACH(i, 8) if (depth_warp != 0) sums[panel][tile][i / 4][i % 4] = 0;
    EACH(step, STEPS) {
      weights[step][panel] =
          load_fragment(a.weights, first_step + panel * CHUNKS * CHUNK_STEPS + step, lane);
    }
  }

  uint staged[ROUNDS][4];
  await_earlier_kernels();
  fetch_chunk(a, first_pixel, group, 0, staged);
#if HAS_NORM
  measure_pixels(a, first_pixel, STATISTICS((LOCAL uint*)local_memory));
#endif
  ROLLED for (int chunk = 0; chunk < CHUNKS; ++chunk) {
    LOCAL uint* pixels = (LOCAL uint*)local_memory + chunk % 2 * TILE_PIXELS * PITCH;
    put_chunk(a, first_pixel, chunk, staged, (LOCAL uint*)local_memory, pixels);
    BARRIER();
    if (chunk + 1 < CHUNKS) fetch_chunk(a, first_pixel, group, chunk + 1, staged);
    pixels += 8 * (first_tile * PITCH + depth_warp * STEPS);
    const int next_step = first_step + min(chunk + 1, CHUNKS - 1) * CHUNK_STEPS;
    EACH(step, STEPS) {
      EACH(tile, TILES) EACH(panel, PANELS) {
        multiply(weights[step][panel], pixels + 8 * (tile * PITCH + step), PITCH, lane,
                 sums[panel][tile]);
      }
      EACH(panel, CHUNKS > 1 ? PANELS : 0) {
        weights[step][panel] =
            load_fragment(a.weights, next_step + panel * CHUNKS * CHUNK_STEPS + step, lane);
      }
    }
    if (!IS_LONG || (chunk + 1) % STRETCH_CHUNKS != 0) continue;
    EACH(panel, PANELS) EACH(tile, TILES) EACH(pixel, 2) {
      carry_quad(sums[panel][tile][pixel], totals[panel][tile][pixel]);
    }
  }
  EACH(panel, IS_LONG ? PANELS : 0) EACH(tile, TILES) EACH(pixel, 2) EACH(i, 4) {
    sums[panel][tile][pixel][i] += totals[panel][tile][pixel][i];
  }
#if DEPTH_WARPS > 1
  add_up_depth((LOCAL uint*)local_memory, depth_warp, sums);
#endif

  // All operands are read before any result is written, so that their loads overlap.
  EACH(panel, PANELS) {
    const int within = 32 * (first_panel + panel - group * COLUMNS * TILE_PANELS) + lane / 4 * 4;
    if (depth_warp != 0 || within >= GROUP_CHANNELS) continue;
    const int c = group * GROUP_CHANNELS + within;
    const int first = first_pixel + 8 * first_tile + lane % 4 * 2;
    uint results[TILES][2][4];
    EACH(tile, TILES) EACH(pixel, 2) {
      const Pixel p = pixel_at(a, min(first + 8 * tile + pixel, PIXELS - 1));
      finish_with(a, scales[panel], sums[panel][tile][pixel], p.n, c, p.y, p.x, results[tile][pixel]);
    }
    EACH(tile, TILES) EACH(pixel, 2) {
      const Pixel p = pixel_at(a, first + 8 * tile + pixel);
      if (p.exists) write_output(a, p.n, c, p.y, p.x, results[tile][pixel]);
    }
  }
}
