/* JACIT on linked lists: steps of Jacobi iteration on A y = x, from y = 0. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    double *restrict y = p->y, *restrict last = p->work;
    for (int i = 0; i < p->rows; i++) y[i] = 0;
    for (int step = 0; step < p->steps; step++) {
        for (int i = 0; i < p->rows; i++) last[i] = y[i];
        for (int i = 0; i < p->rows; i++) {
            double rest = p->x[i];
            for (const struct element *e = p->first_in_row[i]; e; e = e->next_in_row)
                if (e->column != i) rest -= e->value * last[e->column];
            y[i] = rest / p->diagonal[i]->value;
        }
    }
}
