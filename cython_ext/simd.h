/* A vector of floats as wide as the instruction set being compiled for, in the vector extension
 * that GCC and Clang share. Cython sees `vf` as a float, so kernels read as scalar code. */
#include <stdint.h>

#if defined(__AVX512F__)
#define SLOTS 16
#elif defined(__AVX2__)
#define SLOTS 8
#else
#define SLOTS 4
#endif

/* A tile of a matrix product is 4 x TILE accumulators, which must fit in the registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define TILE 4
#else
#define TILE 2
#endif

typedef float vf __attribute__((vector_size(4 * SLOTS), may_alias));
typedef int32_t vi __attribute__((vector_size(4 * SLOTS), aligned(4), may_alias));

static inline vf splat(float x) { return x - (vf){0}; }

static inline vf blend(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }

/* A NaN in `a` stays NaN, so that a broken state is noticed. */
static inline vf vmax(vf a, vf b) { return blend(a < b, b, a); }

static inline vf vsqrt(vf x) {
    for (int i = 0; i < SLOTS; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
}

static inline vf vfloat(vi x) { return __builtin_convertvector(x, vf); }

static inline vi lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const vi *)numbers;
}

/* Lane i is the one at index[i] % (2 SLOTS), among those of x and then y. */
static inline vf permute_two(vf x, vf y, vi index) {
#if defined(__clang__)
    vf moved;
    for (int i = 0; i < SLOTS; i++) moved[i] = (index[i] & SLOTS ? y : x)[index[i] & (SLOTS - 1)];
    return moved;
#else
    return __builtin_shuffle(x, y, index);
#endif
}

static inline vf permute(vf x, vi index) { return permute_two(x, x, index & (SLOTS - 1)); }

static inline vi in_group(vi rows, int group) { return (rows & -SLOTS) == group * SLOTS; }

/* Each row's value from the group `second` if it lies there, and otherwise from the other one. */
static inline vf pick(vf other, vf values, vi rows, int second) {
    return permute_two(other, values, (rows & (SLOTS - 1)) | (in_group(rows, second) & SLOTS));
}

/* `picked` for the rows that lie in either group, and `kept` for the rest. */
static inline vf merge(vf picked, vf kept, vi rows, int first, int second) {
    return blend(in_group(rows, first) | in_group(rows, second), picked, kept);
}

static inline float vsum(vf x) {
    for (int half = SLOTS / 2; half; half /= 2) x += permute(x, lane_numbers() ^ half);
    return x[0];
}

static inline float vhighest(vf x) {
    for (int half = SLOTS / 2; half; half /= 2) x = vmax(x, permute(x, lane_numbers() ^ half));
    return x[0];
}

/* The sums of x up to each slot, carried on from the last slot of `before`. */
static inline vf running_sum(vf x, vf before) {
    for (int step = 1; step < SLOTS; step *= 2)
        x += blend(lane_numbers() >= step, permute(x, lane_numbers() - step), splat(0));
    return x + before[SLOTS - 1];
}

/* 1 where a <= b, and 0 elsewhere. */
static inline vf at_most(vf a, vf b) { return blend(a <= b, splat(1), splat(0)); }

/* Bit i is set if any index lies in group `first` + i, for i below 32. */
static inline uint32_t groups_from(vi index, int first) {
    vi group = index / SLOTS - first;
    vi bits = ((group >= 0) & (group < 32) & 1) << (group & 31);
    for (int half = SLOTS / 2; half; half /= 2) bits |= (vi)permute((vf)bits, lane_numbers() ^ half);
    return bits[0];
}

/* For positive x = m 2^e with m in [0.707, 1.414): ln m = 2 atanh((m - 1) / (m + 1)). */
static inline vf vlog(vf x) {
    vi e = ((vi)x - 0x3f3504f3) >> 23;
    vf m = (vf)((vi)x - e * (1 << 23));
    vf s = (m - 1.0f) / (m + 1.0f), t = s * s;
    vf series = 2.0f + t * (2.0f / 3 + t * (2.0f / 5 + t * (2.0f / 7 + t * (2.0f / 9))));
    return s * series + vfloat(e) * 0.69314718f + (x - x);
}

/* For x in [-80, 0]: e^x = 2^k e^r, with |r| <= ln(2) / 2 by Taylor's series. */
static inline vf vexp(vf x) {
    vi k = __builtin_convertvector(x * 1.44269504f - 0.5f, vi);
    vf r = x - vfloat(k) * 0.69314718f;
    vf tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    return (1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * tail)))) * (vf)((k + 127) << 23);
}
