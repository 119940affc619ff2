/* SPMATMAT on linked lists: Y = A X, where X and Y are dense. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const double(*restrict x)[DENSE_COLUMNS] = (const void *)p->x;
    double(*restrict y)[DENSE_COLUMNS] = (void *)p->y;
    for (int i = 0; i < p->rows; i++) {
        double sum[DENSE_COLUMNS] = {0};
        for (const struct element *e = p->first_in_row[i]; e; e = e->next_in_row)
            for (int c = 0; c < DENSE_COLUMNS; c++) sum[c] += e->value * x[e->column][c];
        for (int c = 0; c < DENSE_COLUMNS; c++) y[i][c] = sum[c];
    }
}
