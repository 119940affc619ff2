/* Data gives rank 0 nearly all the work, and leads to a barrier only after 500 steps.
   Usage: STEPS [put] */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, steps = atoi(argv[1]);
    volatile double total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < steps; step++) {
        for (volatile double x = drand48() * 1e-9 + (rank ? 0 : 1); x > 1e-3;) x *= 0.5;
        if ((total += 1 + drand48() * 1e-9) > 500.5) MPI_Barrier(MPI_COMM_WORLD);
    }
    if (argc > 2) {
        MPI_Win window;
        MPI_Win_create(&steps, sizeof steps, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    }
    MPI_Finalize();
}
