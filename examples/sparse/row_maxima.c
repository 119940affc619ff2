/* A new kernel: y[i] is the largest of |A[i][j] x[j]|. */
#include <math.h>

#include "sparse_kernel.h"

void kernel(const struct problem *p) {
    for (int i = 0; i < p->rows; i++) {
        double largest = 0;
        for (int k = p->start[i]; k < p->start[i + 1]; k++) {
            double size = fabs(p->value[k] * p->x[p->column[k]]);
            if (size > largest) largest = size;
        }
        p->y[i] = largest;
    }
}
