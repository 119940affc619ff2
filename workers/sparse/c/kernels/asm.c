/* ASM: assembles two-node finite elements into the pattern of the matrix, whose values go to y.
 * `given` has the nodes of each element, and x its 2 by 2 matrix. */
#include "sparse_kernel.h"

enum { NODES = 2 };

static int place_of(const struct problem *p, int i, int j) {
    int low = p->start[i], high = p->start[i + 1] - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (p->column[middle] < j)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void kernel(const struct problem *p) {
    const int(*restrict nodes)[NODES] = (const void *)p->given;
    const double(*restrict stiffness)[NODES][NODES] = (const void *)p->x;
    double *restrict y = p->y;
    for (int k = 0; k < p->nonzeros; k++) y[k] = 0;
    for (int e = 0; e < p->given_count / NODES; e++)
        for (int a = 0; a < NODES; a++)
            for (int b = 0; b < NODES; b++)
                y[place_of(p, nodes[e][a], nodes[e][b])] += stiffness[e][a][b];
}
