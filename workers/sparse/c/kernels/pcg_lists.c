/* PCG on linked lists. */
#include "pcg.h"

static double diagonal_of(const struct problem *p, int i) { return p->diagonal[i]->value; }

static double row_times(const struct problem *p, int i, const double *vector) {
    double sum = 0;
    for (const struct element *e = p->first_in_row[i]; e; e = e->next_in_row)
        sum += e->value * vector[e->column];
    return sum;
}
