// Softmax, reductions and searches along the middle axis of a dense [outer, LENGTH, INNER]. TEAM
// work-items share each row, and combine their results through local memory.

typedef struct {
  float value;
  int index;
} Partial;

// The larger value, or for a search the one to prefer.
INLINE Partial better(Partial p, Partial q) {
  const bool is_tie = q.value == p.value || (q.value != q.value && p.value != p.value);
  const bool wins = is_tie ? q.index < p.index != LAST_OF_EQUALS
                           : q.value != q.value || (SMALLEST ? q.value < p.value : q.value > p.value);
  return q.index >= 0 && (p.index < 0 || wins) ? q : p;
}

INLINE Partial combine(Partial p, Partial q, bool adds) {
  if (!adds) return better(p, q);
  p.value += q.value;
  return p;
}

INLINE Partial across_team(Partial mine, bool adds, LOCAL Partial* memory) {
  if (TEAM == 1) return mine;
  memory[LOCAL_ID] = mine;
  BARRIER();
  LOCAL const Partial* team = memory + LOCAL_ID / TEAM * TEAM;
  mine = team[0];
  for (int member = 1; member < TEAM; ++member) mine = combine(mine, team[member], adds);
  BARRIER();
  return mine;
}

INLINE void write_value(const Args a, int index, float value) {
  uint quad[4];
  const float values[4] = {value, value, value, value};
  pack_quad(OUT_TYPE, values, quad);
  write_bits(a.output, OUT_TYPE, index, quad[0]);
}

#define EACH_OF_ROW(i) for (int i = LOCAL_ID % TEAM; i < length; i += TEAM)
#define VALUE(i) read_element(a.input, IN_TYPE, first + (i) * INNER)

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  const uint row = GROUP_ID * (THREADS / TEAM) + LOCAL_ID / TEAM;
  const int first = row / INNER * LENGTH * INNER + row % INNER;
  const int length = row < ROWS ? LENGTH : 0;
  await_earlier_kernels();

  Partial result = {0.0f, -1};
  float total = 0;
  EACH_OF_ROW(i) {
    const Partial next = {VALUE(i), i};
#if defined(INDEX)
    // As in a plain search, NaN is the answer only if it comes first.
    if (i > 0 && next.value != next.value) continue;
#endif
    result = combine(result, next, ADDS);
    if (ADDS) carry(&result.value, &total);
  }
  if (ADDS) result.value += total;
  result = across_team(result, ADDS, (LOCAL Partial*)local_memory);

#if defined(IS_LOGARITHM) && IN_TYPE == U8
#define WEIGHT(i) ((GLOBAL const int*)a.weights)[(int)(result.value - VALUE(i))]
  LOCAL long* const sums = (LOCAL long*)local_memory;
  long sum = 0;
  EACH_OF_ROW(i) sum += WEIGHT(i);
  sums[LOCAL_ID] = sum;
  BARRIER();
  for (int other = 1; other < TEAM; ++other) sum += sums[LOCAL_ID ^ other];
  const float scale = over(1.0f, times((float)sum, OUT_SCALE));
  EACH_OF_ROW(i) a.output[first + i * INNER] = to_byte(times(WEIGHT(i), scale), OUT_ZERO, 0, 255);
#elif defined(IS_LOGARITHM)
  Partial sum = {0.0f, 0};
  EACH_OF_ROW(i) {
    sum.value += exp(VALUE(i) - result.value);
    carry(&sum.value, &total);
  }
  sum.value += total;
  sum = across_team(sum, true, (LOCAL Partial*)local_memory);
  EACH_OF_ROW(i) {
    const float shifted = VALUE(i) - result.value;
    write_value(a, first + i * INNER,
                IS_LOGARITHM ? shifted - log(sum.value) : exp(shifted) / sum.value);
  }
#else
  if (length == 0 || LOCAL_ID % TEAM != 0) return;
#if defined(INDEX)
  ((GLOBAL INDEX*)a.output)[row] = result.index;
#else
  write_value(a, row, IS_MEAN ? result.value / LENGTH : result.value);
#endif
#endif
}
