/* MPERM: a symmetric permutation, in which row and column given[i] become number i. `indices` gets
 * the new starts and then the new columns. Within a row, the nonzeros keep their order. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column, *restrict old = p->given;
    int n = p->rows, place = 0;
    int *restrict new_start = p->indices, *restrict new_column = new_start + n + 1;
    int *restrict renamed = p->marks;
    for (int i = 0; i < n; i++) renamed[old[i]] = i;
    for (int i = 0; i < n; i++) {
        new_start[i] = place;
        for (int k = start[old[i]]; k < start[old[i] + 1]; k++, place++) {
            new_column[place] = renamed[column[k]];
            p->y[place] = p->value[k];
        }
    }
    new_start[n] = place;
}
