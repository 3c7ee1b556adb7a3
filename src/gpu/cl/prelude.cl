// Every program starts with this. It makes one dialect of OpenCL C and CUDA C++, and gives each
// special instruction a portable form. PTX is the compute capability where inline PTX may be used,
// and otherwise 0.

#ifdef __CUDACC_RTC__

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
#define GLOBAL
#define LOCAL
#define INLINE static __device__ __forceinline__
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT)
#define DECLARE_LOCAL_MEMORY extern __shared__ uint4 local_memory[]
#define GROUP_ID blockIdx.x
#define LOCAL_ID (threadIdx.x % THREADS)
#define BARRIER() __syncthreads()
#define ADD_ATOMICALLY(place, number) atomicAdd(place, number)
#define as_float(bits) __uint_as_float(bits)
#define as_uint(number) __float_as_uint(number)

#else

#pragma OPENCL FP_CONTRACT OFF
#define GLOBAL __global
#define LOCAL __local
#define INLINE static inline __attribute__((always_inline))
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define DECLARE_LOCAL_MEMORY __local uint4 local_memory[LOCAL_BYTES / 16 + (LOCAL_BYTES == 0)]
#define GROUP_ID ((uint)get_group_id(0))
#define LOCAL_ID ((uint)get_local_id(0) % THREADS)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ADD_ATOMICALLY(place, number) atomic_add(place, number)

#endif

#if IS_CPU
#define UNROLL
#define UNROLL_BY_8
#else
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_8 _Pragma("unroll 8")
#endif
#define ROLLED _Pragma("unroll 1")
#if IS_CPU && __clang_major__ > 15
// PoCL 7.1 miscompiles some loops that it knows all work-items to take alike. This zero hides that.
#define EACH(index, count) for (int index = 0; index < (count) + (int)get_local_id(1); ++index)
#else
#define EACH(index, count) UNROLL for (int index = 0; index < (count); ++index)
#endif
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
// Shares out the indices below `count` among a work-group, `each` rounds at a time. All work-items
// take every turn, as PoCL 3.1 miscompiles a loop beside a barrier if some leave it early.
#define EACH_SHARED(index, count, each)                                              \
  for (uint turn = 0, index = LOCAL_ID; turn < CEIL_DIV(count, (each) * THREADS); \
       ++turn, index += (each) * THREADS)                                            \
    if (index < (count))
#define LOG2_OF_E 1.44269504f
#define MINUS_INFINITY as_float(0xFF800000u)

// A kernel may start while the one before it still runs. It must not touch an activation until
// it has called this, but it may fetch weights.
INLINE void await_earlier_kernels(void) {
#if defined(__CUDACC_RTC__) && PTX >= 90
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Arithmetic that rounds as the CPU's does, and is never contracted. NaN stays NaN.

#if PTX || defined(__CUDACC_RTC__)
#define FLOAT_INSTRUCTION(name, instruction, portable)             \
  INLINE float name(float x, float y) {                            \
    float result;                                                  \
    asm(instruction " %0, %1, %2;" : "=f"(result) : "f"(x), "f"(y)); \
    return result;                                                 \
  }
#else
#define FLOAT_INSTRUCTION(name, instruction, portable) \
  INLINE float name(float x, float y) { return portable; }
#endif

FLOAT_INSTRUCTION(times, "mul.rn.f32", x * y)
FLOAT_INSTRUCTION(over, "div.rn.f32", x / y)
#if PTX
FLOAT_INSTRUCTION(larger, "max.NaN.f32", )
FLOAT_INSTRUCTION(smaller, "min.NaN.f32", )
#else
INLINE float larger(float x, float y) { return x < y || y != y ? y : x; }
INLINE float smaller(float x, float y) { return y < x || y != y ? y : x; }
#endif

INLINE float saturate_unit(float x) { return smaller(larger(x, 0.0f), 1.0f); }
INLINE float logistic(float x) { return 1.0f / (1.0f + exp(-x)); }

// These give the bits of `Math<true>` in cpu/simd/math.h.
INLINE float cpu_exp2(float x, int shift) {
  x = smaller(larger(x, -126.75f - shift), 128.0f - shift);
  const float whole = floor(x), f = x - whole;
  const float high = fma(fma(0.0018671301f, f, 0.0090170304f), f, 0.055799913f);
  return times(fma(fma(fma(high, f, 0.24016445f), f, 0.69315131f), f, 1.0f),
               as_float((uint)((int)whole + shift + 127) << 23));
}

INLINE float cpu_sigmoid(float x) { return over(1.0f, 1.0f + cpu_exp2(times(x, -LOG2_OF_E), 0)); }
INLINE float cpu_silu(float x) { return over(x, 1.0f + cpu_exp2(times(x, -LOG2_OF_E), 0)); }

INLINE float cpu_gelu(float x) {
  const float m = fabs(x);
  float fit = fma(fma(-2.15602885e-06f, m, 3.1458196e-05f), m, -0.000149778683f);
  fit = fma(fma(fma(fit, m, -0.000221173552f), m, 0.00716727901f), m, -0.0525623451f);
  const float tail = cpu_exp2(fma(fma(fma(fit, m, -0.459189024f), m, -1.15110698f), m, -1.0f), 0);
  return times(x, x < 0 ? tail : 1.0f - tail);
}

// For a result in float16, which does not notice the fit's error of 3e-5.
INLINE float rough_gelu(float x) {
  const float square = fmin(x * x, 36.0f);
  float gate = x * fma(fma(square, -3.51519e-4f, 0.0370056f), square, 0.7975078f);
#if PTX
  asm("tanh.approx.f32 %0, %0;" : "+f"(gate));
#else
  gate = tanh(gate);
#endif
  return fma(0.5f * x, gate, 0.5f * x);
}

INLINE float softplus(float x) { return larger(x, 0.0f) + log1p(exp(-fabs(x))); }

// The library's pow may miss a result that is exact, such as 5 squared.
INLINE float power(float x, float y) {
  if (y == 0.5f && x > 0) return sqrt(x);
  if (!(fabs(y) < 128) || y != floor(y)) return pow(x, y);
  float product = 1;
  for (int bits = (int)fabs(y); bits != 0; bits >>= 1, x = times(x, x)) {
    if (bits & 1) product = times(product, x);
  }
  return y < 0 ? over(1.0f, product) : product;
}

// One running sum rounds each term to the last place of the total. So a long sum moves its `part`
// into its `total` now and then, and what that rounds off stays in the part, as in Kahan's summation.
INLINE void carry(float* part, float* total) {
  const float next = *total + *part;
  *part = fabs(next) < as_float(0x7F800000u) ? (*total - next) + *part : 0.0f;
  *total = next;
}

// Adds term `index` of four sums, and carries when `LongSum` in cpu/simd/sum.h does.
#define CPU_STRETCH 64
INLINE void add_as_cpu(int index, const float* terms, float* parts, float* totals) {
  EACH(i, 4) {
    parts[i] += terms[i];
    if (index % CPU_STRETCH == CPU_STRETCH - 1) carry(parts + i, totals + i);
  }
}

// Adding 1.5 * 2^23 rounds half to even, and leaves the integer in the low bits.
#define ROUNDER 12582912.0f

INLINE float plus_rounder(float scaled, int zero_point, int low, int high) {
  return fmin(fmax(scaled, (float)(low - zero_point)), (float)(high - zero_point)) + ROUNDER;
}

// What rounds to `scaled`'s whole number plus the zero point, also at a tie.
INLINE float plus_zero_point(float scaled, int zero_point) {
  return zero_point == 0 ? scaled : (scaled + ROUNDER) - (ROUNDER - zero_point);
}

INLINE int to_byte(float scaled, int zero_point, int low, int high) {
#if PTX
  if (low == 0 && high == 255) {
    int byte;
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(byte) : "f"(plus_zero_point(scaled, zero_point)));
    return byte;
  }
#endif
  return (int)(as_uint(plus_rounder(scaled, zero_point, low, high)) - as_uint(ROUNDER)) + zero_point;
}

// Gives the byte that a division would. The remainder of the first guess is exact, and corrects it.
// `scale` is a constant, far from the ends of float's range.
INLINE int quantize(float x, float scale, float reciprocal, int zero_point) {
  x = smaller(x, 256.0f * scale);
  const float guess = times(x, reciprocal);
  return to_byte(fma(fma(-guess, scale, x), reciprocal, guess), zero_point, 0, 255);
}

INLINE uint pack_bytes(const int* q) {
  return (uint)q[0] + 256u * (uint)q[1] + 65536u * (uint)q[2] + 16777216u * (uint)q[3];
}

INLINE uint to_bytes(const float* scaled, int zero_point, int low, int high) {
#if PTX
  if (low == 0 && high == 255) {
    float v[4];
    EACH(i, 4) v[i] = plus_zero_point(scaled[i], zero_point);
    // These become two instructions, each of which rounds, saturates and packs two numbers.
    uint bytes;
    asm("{.reg .b32 q<4>; cvt.rni.s32.f32 q0, %1; cvt.rni.s32.f32 q1, %2; cvt.rni.s32.f32 q2, %3;"
        " cvt.rni.s32.f32 q3, %4; cvt.pack.sat.u8.s32.b32 q2, q3, q2, 0;"
        " cvt.pack.sat.u8.s32.b32 %0, q1, q0, q2;}"
        : "=r"(bytes) : "f"(v[0]), "f"(v[1]), "f"(v[2]), "f"(v[3]));
    return bytes;
  }
#endif
  int q[4];
  EACH(i, 4) q[i] = to_byte(scaled[i], zero_point, low, high);
  return pack_bytes(q);
}

// Adds the products of four unsigned and four signed bytes.
INLINE int dot_bytes(uint x, uint weights, int sum) {
#if PTX
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(weights));
#elif defined(DOT_BYTES)
  sum += DOT_BYTES(x, weights);
#else
  EACH(i, 4) sum += (int)(x >> 8 * i & 255) * ((int)(weights << (24 - 8 * i)) >> 24);
#endif
  return sum;
}

// Each hexadecimal digit of `choice` picks one of the eight bytes.
INLINE uint pick_bytes(uint low, uint high, uint choice) {
  uint result = 0;
#if PTX
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(choice));
#else
  EACH(i, 4) {
    const uint byte = choice >> 4 * i & 7;
    result |= ((byte < 4 ? low : high) >> 8 * (byte & 3) & 255) << 8 * i;
  }
#endif
  return result;
}

// What byte i of a word stands for. As the low bits of 2^23, it needs no conversion.
INLINE float dequantize(uint word, int i, float scale, int zero_point) {
  const float raised = as_float(pick_bytes(word, as_uint(0x1p23f), 0x7650 + i));
  return zero_point == 0 && fabs(scale) < 0x1p100f ? fma(raised, scale, -0x1p23f * scale)
                                                   : times(raised - (0x1p23f + zero_point), scale);
}

// A pair is two float16 numbers in one word.

INLINE uint to_pair(float low, float high) {
  uint pair;
#if PTX
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
#elif defined(__CUDACC_RTC__)
  asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
      : "=r"(pair) : "f"(low), "f"(high));
#elif defined(TO_PAIR)
  pair = TO_PAIR(low, high);
#else
  ushort halves[2];
  vstore_half(low, 0, (half*)halves);
  vstore_half(high, 1, (half*)halves);
  pair = halves[0] | (uint)halves[1] << 16;
#endif
  return pair;
}

INLINE float from_pair(uint pair, int index) {
  const ushort bits = pair >> 16 * index;
#if PTX || defined(__CUDACC_RTC__)
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(bits));
  return number;
#elif defined(FROM_HALF)
  return FROM_HALF(bits);
#else
  return vload_half(0, (const half*)&bits);
#endif
}

#if PTX

#define PAIR_INSTRUCTION(name, instruction)                          \
  INLINE uint name(uint x, uint y) {                                 \
    asm(instruction " %0, %0, %1;" : "+r"(x) : "r"(y));              \
    return x;                                                        \
  }
PAIR_INSTRUCTION(pair_times, "mul.f16x2")
PAIR_INSTRUCTION(pair_larger, "max.NaN.f16x2")
PAIR_INSTRUCTION(pair_smaller, "min.NaN.f16x2")

INLINE uint pair_fma(uint x, uint y, uint sum) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
  return sum;
}

INLINE uint pair_hard_swish(uint x) {
  uint gate;
  asm("fma.rn.sat.f16x2 %0, %1, %2, %3;" : "=r"(gate) : "r"(x), "r"(0x31553155), "r"(0x38003800));
  return pair_times(x, gate);
}

// x * sigmoid(x) = x/2 * tanh(x/2) + x/2.
INLINE uint pair_silu(uint x) {
  const uint halved = pair_times(x, 0x38003800);
  uint tangent;
  asm("tanh.approx.f16x2 %0, %1;" : "=r"(tangent) : "r"(halved));
  return pair_fma(halved, tangent, halved);
}

#endif
