// A work-group takes TILE_ROWS queries of one head through all keys, a chunk at a time, and never
// stores more scores than a chunk's. It keeps each query's largest score so far, and scales its
// sums down whenever that rises. Warps across divide a chunk's keys, and then the output's columns.
//
// The depth of queries and keys comes in PARTS, of which all but very deep heads have one.

#define CHUNK_KEYS (8 * KEY_TILES * WARPS_ACROSS)
#define KEY_STEPS (CHUNK_KEYS / STEP_DEPTH)
#define TILE_COLUMNS (8 * TILES * WARPS_ACROSS)
// So many lanes share a query, and each has a place for its own largest score or sum.
#define SHARES (4 * WARPS_ACROSS)

// Float16 does not notice the shorter form's error.
INLINE float weight_of(float score) { return TYPE == F16 ? exp2(score * LOG2_OF_E) : exp(score); }

INLINE void share(const float* own, LOCAL float* shares) {
  EACH(side, 2) shares[SUM_ROW(2 * side) * SHARES + 4 * WARP_ACROSS + LANE % 4] = own[side];
}

INLINE float combine_shares(LOCAL const float* shares, int side, float result, bool adds) {
  EACH(warp, WARPS_ACROSS) {
    uint w[4];
    load_local((LOCAL const uint*)shares + SUM_ROW(2 * side) * SHARES + 4 * warp, 4, w);
    EACH(i, 4) result = adds ? result + as_float(w[i]) : fmax(result, as_float(w[i]));
  }
  return result;
}

// Adds the bias, hides the keys that do not exist, and finds the lane's largest for each query.
INLINE void finish_scores(const Args a, uint head, int first_query, int first_key,
                          float scores[KEY_TILES][4], float* largest) {
  const Matrix keys = keys_matrix(a, head);
  EACH(side, 2) largest[side] = MINUS_INFINITY;
  EACH(tile, KEY_TILES) EACH(i, 4) {
    const int key = first_key + SUM_COLUMN(KEY_TILES, tile, i);
#if HAS_BIAS
    const Matrix bias = bias_matrix(a, head);
    const int query = min(first_query + (int)SUM_ROW(i), bias.rows - 1);
    scores[tile][i] +=
        read_element(bias.elements, bias.type,
                     bias.first + query * bias.row_pitch + min(key, keys.rows - 1) * bias.depth_pitch);
#endif
    if (key >= keys.rows) scores[tile][i] = MINUS_INFINITY;
    largest[i / 2] = fmax(largest[i / 2], scores[tile][i]);
  }
}

INLINE void put_weights(float weights[KEY_TILES][4], LOCAL uint* to) {
  EACH(tile, KEY_TILES) EACH(side, 2) {
    const float* const v = weights[tile] + 2 * side;
    const uint w[2] = {TYPE == F16 ? to_pair(v[0], v[1]) : as_uint(v[0]), as_uint(v[1])};
    store_local(to + SUM_ROW(2 * side) * PITCH_FOR(KEY_STEPS) + SUM_COLUMN(KEY_TILES, tile, 0) / LANES,
                2 / LANES, w);
  }
}

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  LOCAL uint* const local_queries = (LOCAL uint*)local_memory;
  LOCAL uint* const local_keys = local_queries + TILE_ROWS * PITCH_FOR(STEPS);
  LOCAL uint* const local_weights = local_keys + CHUNK_KEYS * PITCH_FOR(STEPS);
  LOCAL uint* const local_values = local_weights + TILE_ROWS * PITCH_FOR(KEY_STEPS);
  LOCAL float* const shares = (LOCAL float*)(local_values + TILE_COLUMNS * PITCH_FOR(KEY_STEPS));
  const uint head = GROUP_ID / GROUPS_ACROSS / GROUPS_DOWN;
  const Matrix queries = queries_matrix(a, head), keys = keys_matrix(a, head);
  const Matrix values = values_matrix(a, head);
  Tile query_tile = {(int)(GROUP_ID / GROUPS_ACROSS % GROUPS_DOWN * TILE_ROWS), 0, TILE_ROWS, STEPS};
  Tile key_tile = {0, 0, CHUNK_KEYS, STEPS};
  Tile value_tile = {(int)(GROUP_ID % GROUPS_ACROSS * TILE_COLUMNS), 0, TILE_COLUMNS, KEY_STEPS};
  Piece query_pieces[ROUNDS_FOR(TILE_ROWS, STEPS)], key_pieces[ROUNDS_FOR(CHUNK_KEYS, STEPS)];
  Piece value_pieces[ROUNDS_FOR(TILE_COLUMNS, KEY_STEPS)];
  float sums[TILES][4] = {{0}}, totals[TILES][4] = {{0}};
  float largest[2] = {MINUS_INFINITY, MINUS_INFINITY};
  float weight_sums[2] = {0, 0}, weight_totals[2] = {0, 0};

  await_earlier_kernels();
  fetch_tile(queries, query_tile, query_pieces);
  fetch_tile(keys, key_tile, key_pieces);
  fetch_tile(values, value_tile, value_pieces);
#if PARTS == 1
  put_tile(a, queries, query_tile, query_pieces, local_queries);
#endif
  ROLLED for (int first_key = 0; first_key < keys.rows; first_key += CHUNK_KEYS) {
    float scores[KEY_TILES][4] = {{0}};
#if PARTS == 1
    put_tile(a, keys, key_tile, key_pieces, local_keys);
    BARRIER();
    key_tile.row += CHUNK_KEYS;
    if (key_tile.row < keys.rows) fetch_tile(keys, key_tile, key_pieces);
    multiply_tiles(local_queries, local_keys, STEPS, KEY_TILES, scores);
#else
    ROLLED for (int part = 1; part <= PARTS; ++part) {
      put_tile(a, queries, query_tile, query_pieces, local_queries);
      put_tile(a, keys, key_tile, key_pieces, local_keys);
      BARRIER();
      query_tile.depth = key_tile.depth = part % PARTS * STEPS * STEP_DEPTH;
      key_tile.row += part / PARTS * CHUNK_KEYS;
      fetch_tile(queries, query_tile, query_pieces);
      fetch_tile(keys, key_tile, key_pieces);
      multiply_tiles(local_queries, local_keys, STEPS, KEY_TILES, scores);
      BARRIER();
    }
#endif
    float own[2];
    finish_scores(a, head, query_tile.row, first_key, scores, own);
    share(own, shares);
    put_tile(a, values, value_tile, value_pieces, local_values);
    BARRIER();

    value_tile.depth += CHUNK_KEYS;
    if (value_tile.depth < keys.rows) fetch_tile(values, value_tile, value_pieces);
    EACH(side, 2) {
      const float risen = combine_shares(shares, side, largest[side], false);
      // While a mask hides every key so far, all weights are 0.
      const float offset = risen == MINUS_INFINITY ? 0.0f : risen;
      const float shrink = weight_of(largest[side] - offset);
      largest[side] = risen;
      weight_sums[side] *= shrink, weight_totals[side] *= shrink;
      EACH(tile, TILES) EACH(i, 2) {
        sums[tile][2 * side + i] *= shrink, totals[tile][2 * side + i] *= shrink;
      }
      EACH(tile, KEY_TILES) EACH(i, 2) {
        float* const score = &scores[tile][2 * side + i];
        weight_sums[side] += *score = weight_of(*score - offset);
      }
    }
    put_weights(scores, local_weights);
    BARRIER();

    multiply_tiles(local_weights, local_values, KEY_STEPS, TILES, sums);
    EACH(side, IS_LONG ? 2 : 0) carry(&weight_sums[side], &weight_totals[side]);
    EACH(tile, IS_LONG ? TILES : 0) EACH(i, 4) carry(&sums[tile][i], &totals[tile][i]);
  }

  EACH(side, IS_LONG ? 2 : 0) weight_sums[side] += weight_totals[side];
  EACH(tile, IS_LONG ? TILES : 0) EACH(i, 4) sums[tile][i] += totals[tile][i];
  share(weight_sums, shares);
  BARRIER();
  EACH(side, 2) {
    const float factor = 1.0f / combine_shares(shares, side, 0.0f, true);
    EACH(tile, TILES) EACH(i, 2) sums[tile][2 * side + i] *= factor;
  }
  write_tiles(output_matrix(a, head), query_tile.row, value_tile.row, TILES, sums);
}
