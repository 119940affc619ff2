/* Steps like those of conjugate gradients, on strips: streams, dot products and a halo, until a
   limit or convergence. Usage: N MOST [TOLERANCE] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double dot(const double *x, const double *y, long n) {
    double own = 0, all;
    for (long i = 1; i <= n; i++) own += x[i] * y[i];
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

int main(int argc, char **argv) {
    int rank, ranks, most = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long n = (atol(argv[1]) + rank) / ranks;
    int left = rank ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    double *x = calloc(n + 2, sizeof *x), *r = calloc(n + 2, sizeof *x), *q = calloc(n + 2, sizeof *x);
    for (long i = 1; i <= n; i++) r[i] = 1 + i % 7;
    double norm = dot(r, r, n), first = norm;
    for (int iteration = 0; iteration < most; iteration++) {
        MPI_Sendrecv(&r[1], 1, MPI_DOUBLE, left, 0, &r[n + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&r[n], 1, MPI_DOUBLE, right, 0, &r[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (long i = 1; i <= n; i++) q[i] = 2.1 * r[i] - r[i - 1] - r[i + 1];
        double step = norm / dot(r, q, n);
        for (long i = 1; i <= n; i++) x[i] += step * r[i], r[i] -= step * q[i];
        norm = dot(r, r, n);
        if (argc > 3 && norm < first * atof(argv[3])) break;
    }
    printf("%g\n", x[1]);
    MPI_Finalize();
}
