/* Groups, a communicator that leaves ranks out, and settings that travel packed. Usage: N */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks, n, repeats, position = 0;
    char packed[64];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == ranks - 1) {
        n = atoi(argv[1]), repeats = 3;
        MPI_Pack(&n, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
        MPI_Pack(&repeats, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
    }
    MPI_Bcast(packed, sizeof packed, MPI_PACKED, ranks - 1, MPI_COMM_WORLD);
    position = 0;
    MPI_Unpack(packed, sizeof packed, &position, &n, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Unpack(packed, sizeof packed, &position, &repeats, 1, MPI_INT, MPI_COMM_WORLD);

    int *even = malloc(ranks * sizeof *even), count = 0;
    for (int i = 0; i < ranks; i += 2) even[count++] = i;
    MPI_Group world, chosen;
    MPI_Comm evens, thirds;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, even, &chosen);
    MPI_Comm_create(MPI_COMM_WORLD, chosen, &evens);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3 ? rank % 3 : MPI_UNDEFINED, 0, &thirds);
    long *values = calloc((size_t)n * ranks, sizeof *values), *all = calloc((size_t)n * ranks, sizeof *all);
    MPI_Comm team = rank % 2 ? MPI_COMM_SELF : evens;
    while (repeats--) MPI_Alltoall(values, n, MPI_LONG, all, n, MPI_LONG, team);
    if (thirds != MPI_COMM_NULL) {
        int place, size;
        MPI_Comm_rank(thirds, &place);
        MPI_Comm_size(thirds, &size);
        if (place) MPI_Ssend(values, size + place, MPI_LONG, 0, 0, thirds);
        else for (int i = 1; i < size; i++) MPI_Recv(all, 2 * size, MPI_LONG, MPI_ANY_SOURCE, 0, thirds, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
