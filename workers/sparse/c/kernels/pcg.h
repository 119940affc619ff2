/* PCG: steps of conjugate gradients on A y = x, from y = 0, with the diagonal as preconditioner.
 * The file that includes this one knows how the matrix is laid out. */
#include "sparse_kernel.h"

static double diagonal_of(const struct problem *p, int i);
static double row_times(const struct problem *p, int i, const double *vector);

void kernel(const struct problem *p) {
    int n = p->rows;
    double *restrict y = p->y, *restrict residual = p->work, *restrict inverse = residual + n;
    double *restrict direction = inverse + n, *restrict product = direction + n;
    for (int i = 0; i < n; i++) {
        inverse[i] = 1 / diagonal_of(p, i);
        residual[i] = p->x[i];
        y[i] = direction[i] = 0;
    }
    double last_size = 1;
    for (int step = 0; step < p->steps; step++) {
        double size = 0, curvature = 0;
        for (int i = 0; i < n; i++) size += residual[i] * inverse[i] * residual[i];
        double turn = size / last_size;
        for (int i = 0; i < n; i++) direction[i] = inverse[i] * residual[i] + turn * direction[i];
        for (int i = 0; i < n; i++) product[i] = row_times(p, i, direction);
        for (int i = 0; i < n; i++) curvature += direction[i] * product[i];
        double length = size / curvature;
        for (int i = 0; i < n; i++) {
            y[i] += length * direction[i];
            residual[i] -= length * product[i];
        }
        last_size = size;
    }
}
