/* A fixed number of rounds of k-means: points are dealt out, centres summed and announced, and the
   labels collected. Usage: POINTS CENTRES ROUNDS */
#include <mpi.h>
#include <stdlib.h>

enum { AXES = 8 };

int main(int argc, char **argv) {
    int rank, ranks, points = atoi(argv[1]), centres = atoi(argv[2]), rounds = atoi(argv[3]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int own = (points + ranks - 1) / ranks, all = rank ? 1 : own * ranks, *labels = calloc(all, sizeof(int));
    int *mine = calloc(own, sizeof(int));
    float *whole = calloc(all * AXES, sizeof(float)), *part = calloc(own * AXES, sizeof(float));
    float *means = calloc(centres * AXES, sizeof(float)), *sums = calloc(centres * AXES, sizeof(float));
    MPI_Scatter(whole, own * AXES, MPI_FLOAT, part, own * AXES, MPI_FLOAT, 0, MPI_COMM_WORLD);
    for (int round = 0; round < rounds; round++) {
        for (int point = 0; point < own; point++)
            for (int axis = 0; axis < AXES; axis++) sums[mine[point] * AXES + axis] += part[point * AXES + axis];
        int keeper = 3 * round % ranks;
        MPI_Reduce(sums, means, centres * AXES, MPI_FLOAT, MPI_SUM, keeper, MPI_COMM_WORLD);
        MPI_Bcast(means, centres * AXES, MPI_FLOAT, keeper, MPI_COMM_WORLD);
    }
    MPI_Gather(mine, own, MPI_INT, labels, own, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
