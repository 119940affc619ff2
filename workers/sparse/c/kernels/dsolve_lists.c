/* DSOLVE on linked lists: solves L U y = x. The matrix is U, with L below the diagonal. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    double *restrict y = p->y;
    for (int i = 0; i < p->rows; i++) y[i] = p->x[i];
    for (int j = 0; j < p->columns; j++) {
        double known = y[j];
        if (known == 0) continue;
        for (const struct element *e = p->diagonal[j]->next_in_column; e; e = e->next_in_column)
            y[e->row] -= e->value * known;
    }
    for (int i = p->rows - 1; i >= 0; i--) {
        double rest = y[i];
        for (const struct element *e = p->diagonal[i]->next_in_row; e; e = e->next_in_row)
            rest -= e->value * y[e->column];
        y[i] = rest / p->diagonal[i]->value;
    }
}
