/* JACIT on compressed rows: steps of Jacobi iteration on A y = x, from y = 0. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    const double *restrict value = p->value;
    double *restrict y = p->y, *restrict last = p->work;
    for (int i = 0; i < p->rows; i++) y[i] = 0;
    for (int step = 0; step < p->steps; step++) {
        for (int i = 0; i < p->rows; i++) last[i] = y[i];
        for (int i = 0; i < p->rows; i++) {
            double rest = p->x[i], diagonal = 0;
            for (int k = start[i]; k < start[i + 1]; k++) {
                if (column[k] == i)
                    diagonal = value[k];
                else
                    rest -= value[k] * last[column[k]];
            }
            y[i] = rest / diagonal;
        }
    }
}
