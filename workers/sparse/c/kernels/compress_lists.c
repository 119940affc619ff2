/* The conversion that restructuring has to repay: from linked lists to compressed rows.
 * `indices` gets the starts and then the columns. */
#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    int n = p->rows, count = 0;
    int *restrict start = p->indices, *restrict column = start + n + 1;
    for (int i = 0; i < n; i++) {
        start[i] = count;
        for (const struct element *e = p->first_in_row[i]; e; e = e->next_in_row) {
            column[count] = e->column;
            p->y[count++] = e->value;
        }
    }
    start[n] = count;
}
