/* SPMATMAT on compressed rows: Y = A X, where X and Y are dense. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    const double *restrict value = p->value;
    const double(*restrict x)[DENSE_COLUMNS] = (const void *)p->x;
    double(*restrict y)[DENSE_COLUMNS] = (void *)p->y;
    for (int i = 0; i < p->rows; i++) {
        double sum[DENSE_COLUMNS] = {0};
        for (int k = start[i]; k < start[i + 1]; k++)
            for (int c = 0; c < DENSE_COLUMNS; c++) sum[c] += value[k] * x[column[k]][c];
        for (int c = 0; c < DENSE_COLUMNS; c++) y[i][c] = sum[c];
    }
}
