/* Preloaded into a program that is built to call it: rounds up or down at random.
 *
 *     SWEEPYARD_ROUNDING="SEED SHARE LEAN"
 *
 * About SHARE of all operations are perturbed, and LEAN of those in the seed's own direction.
 *
 * Seeds 2k and 2k+1 make the same choices in opposite directions, so one of the two shows any
 * inexact operation that both perturb. Each thread of each rank has a stream of its own.
 *
 * Code that needs round-to-nearest keeps it: printing (see bits.c), parsing, rint, and libm, whose
 * result is then rounded as any other operation's. A mode that the program sets is left alone.
 */
#include "preload.h"

#include <fenv.h>
#include <locale.h>
#include <stdint.h>

/* A program that calls no math function has no libm, and fesetround is in that. */
#undef REAL_AS
#define REAL_AS(name, symbol) \
    ({ \
        static __typeof__(name) *real; \
        if (!real) real = dlsym(RTLD_NEXT, symbol) ?: dlsym(dlopen("libm.so.6", RTLD_LAZY), symbol); \
        real; \
    })

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

/* A mode is drawn for each of a thread's first blocks, and later for several, which is cheaper. */
enum { DRAWN_SINGLY = 1 << 18, MAX_HELD = 16 };
_Static_assert(FE_TONEAREST == 0, "0 stands for no perturbation");

static uint64_t seed, threshold, lean, threads;
PER_THREAD uint64_t state, draws;
PER_THREAD int blocks_left, mode, programs_mode;

__attribute__((constructor)) static void read_settings(void) {
    const char *settings = getenv("SWEEPYARD_ROUNDING");
    char *rest;
    if (!settings) return;
    seed = strtoull(settings, &rest, 10);
    threshold = strtod(rest, &rest) * (1 << 16);
    lean = strtod(rest, NULL) * (1 << 16);
}

/* Steele, Lea and Flood's SplitMix64. */
static inline uint64_t next_random(void) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t first_state(void) {
    uint64_t thread = __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED);
    state = (seed / 2 + 1) << 40 ^ (uint64_t)own_rank() << 20 ^ thread;
    if (!thread) log_event("perturbed", "");
    return next_random();
}

static inline int mode_for(uint64_t bits) {
    if ((bits & 0xffff) >= threshold) return FE_TONEAREST;
    return ((bits >> 16 & 0xffff) < lean) ^ (seed & 1) ? FE_UPWARD : FE_DOWNWARD;
}

static inline void set_mode(int chosen) {
    if (chosen != mode && !programs_mode) REAL(fesetround)(mode = chosen);
}

static __attribute__((noinline)) void draw_for_blocks(void) {
    if (!draws++) state = first_state();
    uint64_t bits = next_random();
    blocks_left = draws > DRAWN_SINGLY ? (bits >> 32) % MAX_HELD : 0;
    set_mode(mode_for(bits));
}

void sweepyard_enter_block(void) {
    if (__builtin_expect(--blocks_left < 0, 0)) draw_for_blocks();
}

#ifdef __x86_64__
/* For code that sets the mode of one instruction itself, and has saved no vector register. */
__attribute__((target("general-regs-only"), force_align_arg_pointer))
unsigned sweepyard_draw_mxcsr_bits(void) {
    static uint64_t shared;
    uint64_t bits = (shared += 0x9e3779b97f4a7c15) + (seed / 2 << 40);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    if ((bits & 0xffff) >= threshold) return 0;
    return ((bits >> 16 ^ seed) & 1 ? FE_UPWARD : FE_DOWNWARD) << 3;
}

static int current_mode(void) { return programs_mode ? 0 : __builtin_ia32_stmxcsr() >> 3 & 0xc00; }
#else
static int current_mode(void) { return programs_mode ? 0 : REAL(fegetround)(); }
#endif

int sweepyard_suspend_rounding(void) {
    int chosen = current_mode();
    if (chosen) REAL(fesetround)(mode = FE_TONEAREST);
    return chosen;
}

void sweepyard_resume_rounding(int chosen) { REAL(fesetround)(mode = chosen); }

int fesetround(int wanted) {
    programs_mode = wanted;
    return REAL(fesetround)(wanted ?: mode);
}

int fegetround(void) { return programs_mode; }

#define UNPACK(...) __VA_ARGS__
#define KEEP_NEAREST(type, name, parameters, arguments) \
    type nearest_##name parameters __asm__(#name); \
    type nearest_##name parameters { \
        AT_NEAREST; \
        return REAL_AS(nearest_##name, #name) arguments; \
    }
#define TO_WHOLE(type, suffix) \
    KEEP_NEAREST(type, rint##suffix, (type x), (x)) \
    KEEP_NEAREST(type, nearbyint##suffix, (type x), (x)) \
    KEEP_NEAREST(long, lrint##suffix, (type x), (x)) \
    KEEP_NEAREST(long long, llrint##suffix, (type x), (x))
#define PARSE(type, name) \
    KEEP_NEAREST(type, name, (const char *text, char **end), (text, end)) \
    KEEP_NEAREST(type, __##name##_l, (const char *text, char **end, locale_t in), (text, end, in))
#define SCAN(name, with_list, parameters, arguments) \
    KEEP_NEAREST(int, with_list, (UNPACK parameters const char *format, va_list places), \
                 (UNPACK arguments format, places)) \
    int nearest_##name(UNPACK parameters const char *format, ...) __asm__(#name); \
    int nearest_##name(UNPACK parameters const char *format, ...) { \
        va_list places; \
        va_start(places, format); \
        int count = nearest_##with_list(UNPACK arguments format, places); \
        va_end(places); \
        return count; \
    }
#define SCAN_ALL(start) \
    SCAN(start##scanf, start##vscanf, (), ()) \
    SCAN(start##fscanf, start##vfscanf, (FILE *file,), (file,)) \
    SCAN(start##sscanf, start##vsscanf, (const char *text,), (text,))

TO_WHOLE(float, f) TO_WHOLE(double, ) TO_WHOLE(long double, l)
PARSE(float, strtof) PARSE(double, strtod) PARSE(long double, strtold)
KEEP_NEAREST(double, atof, (const char *text), (text))
SCAN_ALL() SCAN_ALL(__isoc99_) SCAN_ALL(__isoc23_)

/* In a directed mode, the function is taken in a wider type, and the conversion rounds it. */
#define ROUND_RESULT(type, name, wide_name, parameters, wide_parameters, arguments) \
    type directed_##name parameters __asm__(#name); \
    type directed_##name parameters { \
        int chosen = sweepyard_suspend_rounding(); \
        if (!chosen) return REAL_AS(directed_##name, #name) arguments; \
        long double wide_##name wide_parameters; \
        volatile long double wide = REAL_AS(wide_##name, #wide_name) arguments; \
        sweepyard_resume_rounding(chosen); \
        return wide; \
    }
#define UNARY(name) \
    ROUND_RESULT(float, name##f, name##l, (float x), (long double), (x)) \
    ROUND_RESULT(double, name, name##l, (double x), (long double), (x))
#define BINARY(name) \
    ROUND_RESULT(float, name##f, name##l, (float x, float y), (long double, long double), (x, y)) \
    ROUND_RESULT(double, name, name##l, (double x, double y), (long double, long double), (x, y))

UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(cbrt)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma) UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1)
BINARY(pow) BINARY(atan2) BINARY(hypot)

void sincos(double x, double *sine, double *cosine) { *sine = directed_sin(x), *cosine = directed_cos(x); }
void sincosf(float x, float *sine, float *cosine) { *sine = directed_sinf(x), *cosine = directed_cosf(x); }
