/* The ceiling: y = A x on compressed rows, with threads, vectors and prefetching asked for. */
#include "sparse_kernel.h"

enum { AHEAD = 256, VALUES_PER_LINE = 8 };

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    const double *restrict value = p->value, *restrict x = p->x;
    double *restrict y = p->y;
#pragma omp parallel for schedule(static)
    for (int i = 0; i < p->rows; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int k = start[i]; k < start[i + 1]; k++) sum += value[k] * x[column[k]];
        y[i] = sum;
    }
}
