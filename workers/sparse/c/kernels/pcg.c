/* PCG on compressed rows. */
#include "pcg.h"

static double diagonal_of(const struct problem *p, int i) {
    int k = p->start[i];
    while (p->column[k] != i) k++;
    return p->value[k];
}

static double row_times(const struct problem *p, int i, const double *vector) {
    double sum = 0;
    for (int k = p->start[i]; k < p->start[i + 1]; k++) sum += p->value[k] * vector[p->column[k]];
    return sum;
}
