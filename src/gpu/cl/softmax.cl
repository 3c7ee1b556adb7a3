// Each of the three passes reads the row again, which by then is in the cache.

// In 8 bits, `weights` holds the exponential of each distance from the largest element.
#define WEIGHT(x) ((GLOBAL const int*)a.weights)[(int)(largest - (x))]

KERNEL void entry(PARAMETERS) {
  DECLARE_LOCAL_MEMORY;
  const Args a = ARGUMENTS;
  LOCAL uint* const memory = (LOCAL uint*)local_memory;
  float x[4];
  await_earlier_kernels();

  float largest = MINUS_INFINITY;
  EACH_RUN(run) {
    read_run(a, OWN_ROW, run, x);
    EACH(i, WIDTH) largest = fmax(largest, x[i]);
  }
  EACH_PARTNER(gap) largest = fmax(largest, partner_float(largest, gap, memory));

#ifdef OUT_SCALE
  long sum = 0;
  EACH_RUN(run) {
    read_run(a, OWN_ROW, run, x);
    EACH(i, WIDTH) sum += WEIGHT(x[i]);
  }
  EACH_PARTNER(gap) sum += partner_long(sum, gap, memory);
  const float scale = over(1.0f, times((float)sum, OUT_SCALE));
#define RESULT(x) to_byte(times(WEIGHT(x), scale), OUT_ZERO, 0, 255)
#elif FOLLOWS_CPU
  // Each member has one of the CPU's interleaved sums. See `normalize` in softmax.simd.cpp.
#define POWER(x) cpu_exp2(times((x) - largest, LOG2_OF_E), 24)
  float part = 0.0f, total = 0.0f;
  for (uint turn = 0, run = MEMBER; turn < CEIL_DIV(RUNS, TEAM); ++turn, run += TEAM) {
    if (turn > 0 && turn % CPU_STRETCH == 0) carry(&part, &total);
    if (run < RUNS && OWN_ROW < ROWS) {
      read_run(a, OWN_ROW, run, x);
      EACH(i, WIDTH) part += POWER(x[i]);
    }
  }
  total += part;
  UNROLL for (int gap = TEAM / 2; gap > 0; gap /= 2)
    total += partner_float(total, gap * MEMBER_PITCH, memory);
  const float factor = over(1.0f, total);
#define RESULT(x) times(POWER(x), factor)
#else
  FloatSum sum = {0.0f, 0.0f};
  EACH_RUN(run) {
    read_run(a, OWN_ROW, run, x);
    EACH(i, WIDTH) add_float(&sum, exp(x[i] - largest));
  }
  const float total = team_total(sum, memory);
#define RESULT(x) (IS_LOGARITHM ? (x) - largest - log(total) : exp((x) - largest) / total)
#endif

  EACH_RUN(run) {
    read_run(a, OWN_ROW, run, x);
    EACH(i, WIDTH) x[i] = RESULT(x[i]);
    write_output(a, output_at(a, OWN_ROW, run), x);
  }
}
