/* A pipeline over strips, with the arguments read on the root. Usage: COLUMNS ROWS BLOCK */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

int main(int argc, char **argv) {
    int rank, ranks, given[3] = {0}, bad = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0) {
        if (argc < 4) bad = 1;
        for (int i = 0; i < 3 && !bad; i++) given[i] = atoi(argv[i + 1]);
    }
    MPI_Bcast(&bad, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (bad) {
        MPI_Finalize();
        return 1;
    }
    MPI_Bcast(given, 3, MPI_INT, 0, MPI_COMM_WORLD);
    int columns = given[0], rows = given[1], block = given[2];
    int width = (long)columns * (rank + 1) / ranks - (long)columns * rank / ranks;
    double *line = calloc(width + 1, sizeof *line), *edge = calloc(block, sizeof *edge);
    for (int row = 0; row < rows; row += block) {
        int height = MIN(block, rows - row);
        if (rank > 0) MPI_Recv(edge, height, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < height; i++) {
            line[0] = edge[i] + 1;
            for (int j = 1; j <= width; j++) line[j] = 0.5 * (line[j] + line[j - 1]);
            edge[i] = line[width];
        }
        if (rank < ranks - 1) MPI_Send(edge, height, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    }
    if (rank == ranks - 1) printf("%g\n", edge[0]);
    MPI_Finalize();
    return 0;
}
