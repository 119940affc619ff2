/* Data ends a loop after 3 * N rounds. With a second argument, a recursion hides the rounds. */
#include <mpi.h>
#include <stdlib.h>

static double left;

static void recurse(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (--left > 0) recurse();
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    left = 3 * atoi(argv[1]) - (MPI_Wtime() < 0);
    if (argc > 2) recurse();
    while (left-- > 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
