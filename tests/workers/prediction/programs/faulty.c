/* Programs that cannot run, or that hand their functions to a library. Usage: CASE */
#include <mpi.h>
#include <stdlib.h>

static int rank, ranks, data[4], compared;

static void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void leave(void) { MPI_Finalize(); }
static int count(const void *a, const void *b) { return compared++, *(int *)a - *(int *)b; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    atexit(leave);
    switch (atoi(argv[1])) {
    case 1: return MPI_Send(data, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    case 2: for (int i = 0; i < 4; i++) MPI_Bcast(data, 2 - i, MPI_INT, 0, MPI_COMM_WORLD); break;
    case 3: return MPI_Bcast(data, 4 / (ranks - 3), MPI_INT, 0, MPI_COMM_WORLD);
    case 4:
        MPI_Ssend(data, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
        return MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    case 5: return atexit(meet);
    case 6:
        qsort(data, 4, sizeof *data, count);
        return MPI_Bcast(data, compared, MPI_CHAR, 0, MPI_COMM_WORLD);
    case 7:
        if (rand() < 0) meet(), exit(1);
    }
}
