/* SPMATVEC on compressed rows: y = A x. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    const double *restrict value = p->value, *restrict x = p->x;
    double *restrict y = p->y;
    long k = 0;
    for (int i = 0; i < p->rows; i++) {
        double sum = 0;
        for (long end = start[i + 1]; k < end; k++) sum += value[k] * x[column[k]];
        y[i] = sum;
    }
}
