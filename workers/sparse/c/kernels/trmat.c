/* TRMAT: the transpose in compressed rows. `indices` gets its starts and then its columns. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    const int *restrict start = p->start, *restrict column = p->column;
    int rows = p->rows, columns = p->columns, nonzeros = p->nonzeros;
    int *restrict new_start = p->indices, *restrict new_column = new_start + columns + 1;
    int *restrict next = p->marks;
    for (int j = 0; j <= columns; j++) new_start[j] = 0;
    for (int k = 0; k < nonzeros; k++) new_start[column[k] + 1]++;
    for (int j = 0; j < columns; j++) {
        next[j] = new_start[j];
        new_start[j + 1] += new_start[j];
    }
    for (int i = 0; i < rows; i++) {
        for (int k = start[i]; k < start[i + 1]; k++) {
            int place = next[column[k]]++;
            new_column[place] = i;
            p->y[place] = p->value[k];
        }
    }
}
