/* Transport sweeps over a grid of ranks, from each of its corners in turn. Usage: N PLANES STEPS */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks, sides[2] = {0}, periodic[2] = {0}, ends[2][2];
    int n = atoi(argv[1]), planes = atoi(argv[2]), steps = atoi(argv[3]);
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, sides);
    MPI_Cart_create(MPI_COMM_WORLD, 2, sides, periodic, 0, &grid);
    MPI_Comm_rank(grid, &rank);
    int lengths[2] = {n / sides[1] + 1, n / sides[0] + 1};
    double *faces[2], flux = 1, total;
    for (int axis = 0; axis < 2; axis++) {
        MPI_Cart_shift(grid, axis, 1, &ends[axis][0], &ends[axis][1]);
        faces[axis] = calloc(lengths[axis], sizeof(double));
    }
    for (int step = 0; step < steps; step++) {
        for (int corner = 0; corner < 4; corner++) {
            int down = corner / 2, right = corner % 2;
            for (int plane = 0; plane < planes; plane++) {
                MPI_Recv(faces[0], lengths[0], MPI_DOUBLE, ends[0][down], 0, grid, MPI_STATUS_IGNORE);
                MPI_Recv(faces[1], lengths[1], MPI_DOUBLE, ends[1][right], 1, grid, MPI_STATUS_IGNORE);
                for (int i = 0; i < lengths[0]; i++) flux += faces[0][i] = 0.5 * (faces[0][i] + faces[1][0]);
                MPI_Send(faces[0], lengths[0], MPI_DOUBLE, ends[0][!down], 0, grid);
                MPI_Send(faces[1], lengths[1], MPI_DOUBLE, ends[1][!right], 1, grid);
            }
        }
        MPI_Allreduce(&flux, &total, 1, MPI_DOUBLE, MPI_SUM, grid);
    }
    MPI_Finalize();
}
