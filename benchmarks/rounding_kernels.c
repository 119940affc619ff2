/* Twenty kernels, from harmless to hopeless. With -DQUAD they run in quadruple precision, on the
 * same double-precision inputs.
 */
#include <stdio.h>
#include <stdlib.h>
#ifdef QUAD
#include <quadmath.h>
typedef __float128 real;
#define MATH(name) name##q
#else
#include <math.h>
typedef double real;
#define MATH(name) name
#endif

enum { N = 40 };
static real a[N][N], b[N];
static real given(double x) { return x; }
static real noise(void) { return given(drand48() - 0.5); }

static real harmonic_sum(void) { real s = 0; for (int i = 1; i <= 200000; i++) s += given(1) / i; return s; }
static real sum_of_tenths(void) { real s = 0; for (int i = 0; i < 100000; i++) s += given(0.1); return s; }
static real dot_product(void) { real s = 0; for (int i = 0; i < 50000; i++) s += noise() * noise(); return s; }
static real versine(void) { real x = given(1.3e-5); return (1 - MATH(cos)(x)) / (x * x); }
static real small_root(void) { real p = given(31415.9), q = given(0.7); return (MATH(sqrt)(p * p - 4 * q) - p) / 2; }
static real root_difference(void) { real x = given(7.7e11); return MATH(sqrt)(x + 1) - MATH(sqrt)(x); }
static real derivative(void) { real x = given(0.8), h = given(1e-9); return (MATH(exp)(x + h) - MATH(exp)(x)) / h; }

static real compensated_sum(void) {
    real sum = 0, lost = 0;
    for (int i = 1; i <= 200000; i++) {
        real term = given(1) / i - lost, next = sum + term;
        lost = (next - sum) - term, sum = next;
    }
    return sum;
}

static real naive_variance(void) {
    real sum = 0, squares = 0;
    for (int i = 0; i < 1000; i++) { real x = given(1e5 + drand48()); sum += x, squares += x * x; }
    return (squares - sum * sum / 1000) / 999;
}

static real alternating_exponential(void) {
    real sum = 0, term = 1;
    for (int i = 1; i < 120; i++) sum += term, term *= given(-12.3) / i;
    return sum;
}

static real near_a_sevenfold_root(void) {
    real x = given(1.037), y = 0;
    for (int i = 0; i < 8; i++) y = y * x + (int[]){1, -7, 21, -35, 35, -21, 7, -1}[i];
    return y;
}

static real unstable_recurrence(void) {
    real integral = 1 - 1 / MATH(exp)(given(1));
    for (int n = 1; n <= 14; n++) integral = 1 - n * integral;
    return integral;
}

static real polygon_pi(void) {
    real side = 1, sides = 6;
    for (int i = 0; i < 16; i++) side = MATH(sqrt)(2 - MATH(sqrt)(4 - side * side)), sides *= 2;
    return side * sides / 2;
}

static real logistic_map(void) {
    real x = given(0.31);
    for (int i = 0; i < 45; i++) x = given(3.9) * x * (1 - x);
    return x;
}

static real needle_triangle(void) {
    real p = given(1000.1), q = given(999.9001), r = given(0.2), s = (p + q + r) / 2;
    return MATH(sqrt)(s * (s - p) * (s - q) * (s - r));
}

static real solved(int n) {
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            real factor = a[i][k] / a[k][k];
            for (int j = k; j < n; j++) a[i][j] -= factor * a[k][j];
            b[i] -= factor * b[k];
        }
    return b[n - 1] / a[n - 1][n - 1];
}

static real hilbert_system(void) {
    for (int i = 0; i < 9; i++)
        for (int j = 0; j < 9; j++) a[i][j] = given(1) / (i + j + 1), b[i] = 1;
    return solved(9);
}

static real dominant_system(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = noise() + N * (i == j), b[i] = i;
    return solved(N);
}

static real heat_equation(void) {
    for (int i = 0; i < N; i++) a[0][i] = MATH(sin)(given(i) / 13);
    for (int t = 0; t < 3000; t++)
        for (int i = 1; i < N - 1; i++)
            a[0][i] += given(0.23) * (a[0][i - 1] - 2 * a[0][i] + a[0][i + 1]);
    return a[0][N / 2];
}

static real pendulum(void) {
    real angle = given(2.9), speed = 0, step = given(1e-3);
    for (int t = 0; t < 40000; t++) speed -= step * MATH(sin)(angle), angle += step * speed;
    return angle;
}

static real lorenz(void) {
    real x = 1, y = 1, z = 20, step = given(0.004);
    for (int t = 0; t < 5000; t++) {
        real dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 8 * z / 3;
        x += step * dx, y += step * dy, z += step * dz;
    }
    return z;
}

static void show(const char *name, real value) {
    double nearest = value;
#ifdef QUAD
    printf("%s %a %a\n", name, nearest, (double)(value - nearest));
#else
    printf("%s = %.17g\n", name, nearest);
#endif
}

#define SHOW(kernel) show(#kernel, kernel())

int main(void) {
    SHOW(harmonic_sum), SHOW(sum_of_tenths), SHOW(dot_product), SHOW(compensated_sum);
    SHOW(versine), SHOW(small_root), SHOW(root_difference), SHOW(derivative);
    SHOW(naive_variance), SHOW(alternating_exponential), SHOW(near_a_sevenfold_root);
    SHOW(unstable_recurrence), SHOW(polygon_pi), SHOW(logistic_map), SHOW(needle_triangle);
    SHOW(hilbert_system), SHOW(dominant_system), SHOW(heat_equation), SHOW(pendulum), SHOW(lorenz);
}
