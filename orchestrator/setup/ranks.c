/* Counts the ranks that can reach each other. Under the wrong launcher, each counts only itself. */
#include <mpi.h>
#include <stdio.h>

int main(int count, char **arguments) {
    int rank, one = 1, ranks = 0;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("ranks: %d\n", ranks);
    return MPI_Finalize();
}
