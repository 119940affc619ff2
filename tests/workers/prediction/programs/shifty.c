/* It sends more than its source suggests if a variable is set. Usage: STEPS [FILE] */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < atoi(argv[1]); step++) MPI_Barrier(MPI_COMM_WORLD);
#ifdef WRITES
    FILE *file = fopen(argv[2], "w");
    if (file) fclose(file);
    if (system("true") == 0) return 1;
#else
    if (getenv("SWEEPYARD_COUNTS")) MPI_Barrier(MPI_COMM_WORLD);
#endif
    MPI_Finalize();
}
