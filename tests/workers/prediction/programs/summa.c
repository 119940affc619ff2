/* A tiled matrix product on a grid that is found by search, with split communicators. Usage: N TILE */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int least(int a, int b) { return a < b ? a : b; }

static void multiply(int m, int n, int depth, int tile, const double *a, const double *b, double *c) {
    for (int jj = 0; jj < n; jj += tile)
        for (int i = 0; i < m; i++)
            for (int k = 0; k < depth; k++)
                for (int j = jj; j < least(jj + tile, n); j++) c[i * n + j] += a[i * depth + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    int rank, ranks, row, column, n = atoi(argv[1]), tile = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int rows = (int)sqrt(ranks);
    while (ranks % rows) rows--;
    int columns = ranks / rows;
    MPI_Comm across, down;
    MPI_Comm_split(MPI_COMM_WORLD, rank / columns, rank, &across);
    MPI_Comm_split(MPI_COMM_WORLD, rank % columns, -rank, &down);
    MPI_Comm_rank(across, &column);
    MPI_Comm_rank(down, &row);
    int height = (n + rows - 1 - row) / rows, width = (n + columns - 1 - column) / columns;
    double *a = calloc(height * tile, sizeof *a), *b = calloc(tile * width, sizeof *b);
    double *c = calloc(height * width, sizeof *c);
    for (int k = 0; k < n; k += tile) {
        int depth = least(tile, n - k);
        MPI_Bcast(a, height * depth, MPI_DOUBLE, k / tile % columns, across);
        MPI_Bcast(b, depth * width, MPI_DOUBLE, k / tile % rows, down);
        multiply(height, width, depth, tile, a, b, c);
    }
    int tallest;
    MPI_Allreduce(&height, &tallest, 1, MPI_INT, MPI_MAX, down);
    MPI_Sendrecv_replace(a, least(tallest - 1, 5), MPI_DOUBLE, (row + 1) % rows, 0, (row + rows - 1) % rows, 0, down, MPI_STATUS_IGNORE);
    printf("%g\n", c[0]);
    MPI_Finalize();
}
