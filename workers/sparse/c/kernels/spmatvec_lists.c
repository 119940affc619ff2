/* SPMATVEC on linked lists: y = A x. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const double *restrict x = p->x;
    double *restrict y = p->y;
    for (int i = 0; i < p->rows; i++) {
        double sum = 0;
        for (const struct element *e = p->first_in_row[i]; e; e = e->next_in_row)
            sum += e->value * x[e->column];
        y[i] = sum;
    }
}
