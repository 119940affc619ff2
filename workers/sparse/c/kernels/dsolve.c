/* DSOLVE on compressed rows: solves L U y = x. The matrix is U, with L below the diagonal. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    const double *restrict value = p->value;
    double *restrict y = p->y;
    for (int i = 0; i < p->rows; i++) {
        double rest = p->x[i];
        for (int k = start[i]; column[k] < i; k++) rest -= value[k] * y[column[k]];
        y[i] = rest;
    }
    for (int i = p->rows - 1; i >= 0; i--) {
        double rest = y[i];
        int k = start[i + 1] - 1;
        for (; column[k] > i; k--) rest -= value[k] * y[column[k]];
        y[i] = rest / value[k];
    }
}
