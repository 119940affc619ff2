/* Trees and butterflies by hand: doubling and halving loops. Usage: LENGTH ROUNDS */
#include <mpi.h>
#include <stdlib.h>

static int rank, ranks;

static void reduce(float *values, float *spare, unsigned length) {
    for (int mask = 1; mask < ranks; mask <<= 1) {
        if (rank & mask) {
            MPI_Send(values, length, MPI_FLOAT, rank - mask, 0, MPI_COMM_WORLD);
            break;
        }
        if (rank + mask >= ranks) continue;
        MPI_Recv(spare, length, MPI_FLOAT, rank + mask, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (unsigned i = 0; i < length; i++) values[i] += spare[i];
    }
}

static void halve(float *values, float *spare, size_t length) {
    int top = 1;
    while (top * 2 <= ranks) top *= 2;
    if (rank >= top) return;
    for (int distance = top / 2; distance > 0; distance /= 2) {
        length = (length + 1) / 2;
        MPI_Sendrecv(values, length, MPI_FLOAT, rank ^ distance, 1, spare, length, MPI_FLOAT,
                     rank ^ distance, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t length = strtoul(argv[1], NULL, 0);
    float *values = calloc(length, sizeof *values), *spare = calloc(length, sizeof *spare);
    int rounds = atoi(argv[2]);
    do {
        reduce(values, spare, length);
        halve(values, spare, length);
    } while (--rounds > 0);
    MPI_Finalize();
}
