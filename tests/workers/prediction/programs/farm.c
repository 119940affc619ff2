/* A master tells each worker its bounds in messages. Usage: ROWS COLUMNS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORK = 1, RESULT };

static void master(int rows, int columns, int workers) {
    double *table = calloc((size_t)rows * columns, sizeof *table);
    int offset = 0, count;
    MPI_Bcast(&columns, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int worker = 1; worker <= workers; worker++) {
        count = rows / workers + (worker <= rows % workers ? 1 : 0);
        MPI_Send(&offset, 1, MPI_INT, worker, WORK, MPI_COMM_WORLD);
        MPI_Send(&count, 1, MPI_INT, worker, WORK, MPI_COMM_WORLD);
        MPI_Send(&table[offset * columns], count * columns, MPI_DOUBLE, worker, WORK, MPI_COMM_WORLD);
        offset += count;
    }
    for (int worker = 1; worker <= workers; worker++) {
        MPI_Recv(&offset, 1, MPI_INT, worker, RESULT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&table[offset], rows, MPI_DOUBLE, worker, RESULT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void worker(void) {
    int columns, offset, count, received;
    MPI_Status status;
    MPI_Bcast(&columns, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Recv(&offset, 1, MPI_INT, 0, WORK, MPI_COMM_WORLD, &status);
    MPI_Recv(&count, 1, MPI_INT, 0, WORK, MPI_COMM_WORLD, &status);
    MPI_Probe(0, WORK, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &received);
    double *part = malloc(received * sizeof *part), *sums = calloc(count, sizeof *sums);
    MPI_Recv(part, received, MPI_DOUBLE, 0, WORK, MPI_COMM_WORLD, &status);
    for (int i = 0; i < received; i++) sums[i / columns] += part[i];
    MPI_Send(&offset, 1, MPI_INT, 0, RESULT, MPI_COMM_WORLD);
    MPI_Send(sums, count, MPI_DOUBLE, 0, RESULT, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, ranks, rows, columns;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank > 0) worker();
    else if (sscanf(argv[1], "%d", &rows) == 1 && sscanf(argv[2], "%d", &columns) == 1) master(rows, columns, ranks - 1);
    MPI_Finalize();
}
