/* Gaussian elimination with rows dealt out in turn: a triangular nest. Usage: N */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks, n = atoi(argv[1]), mine = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < n; i++)
        if (i % ranks == rank) mine++;
    double **rows = malloc(mine * sizeof *rows), *pivot = calloc(n, sizeof *pivot);
    for (int i = 0; i < mine; i++) {
        rows[i] = malloc(n * sizeof **rows);
        for (int j = 0; j < n; j++) rows[i][j] = 1.0 + n * (j == i * ranks + rank);
    }
    for (int k = 0; k < n - 1; k++) {
        if (k % ranks == rank) {
            for (int j = k; j < n; j++) pivot[j] = rows[k / ranks][j];
            for (int other = 0; other < ranks; other++)
                if (other != rank) MPI_Send(&pivot[k], n - k, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&pivot[k], n - k, MPI_DOUBLE, k % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int i = k + 1; i < n; i++) {
            if (i % ranks != rank) continue;
            double *row = rows[i / ranks], factor = row[k] / pivot[k];
            for (int j = k; j < n; j++) row[j] -= factor * pivot[j];
        }
    }
    MPI_Gather(&mine, 1, MPI_INT, malloc(ranks * sizeof(int)), 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (mine) printf("%g\n", rows[mine - 1][n - 1]);
    MPI_Finalize();
}
