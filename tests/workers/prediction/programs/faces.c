/* A three-dimensional halo with subarray types and persistent requests, and a sum along one axis
   of the grid. Usage: SIDE STEPS */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int ranks, side = atoi(argv[1]), steps = atoi(argv[2]), count = 0;
    int sides[3] = {0}, periodic[3] = {1, 0, 0}, kept[3] = {0, 1, 1};
    MPI_Comm grid, plane;
    MPI_Request requests[12];
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, sides);
    MPI_Cart_create(MPI_COMM_WORLD, 3, sides, periodic, 0, &grid);
    MPI_Cart_sub(grid, kept, &plane);
    int whole[3] = {side, side + 1, side + 2}, cells = whole[0] * whole[1] * whole[2];
    float *field = calloc(cells, sizeof *field), *ghosts = calloc(6 * cells, sizeof *field);
    for (int axis = 0; axis < 3; axis++) {
        int part[3] = {whole[0], whole[1], whole[2]}, origin[3] = {0}, neighbours[2];
        part[axis] = 1;
        MPI_Datatype face;
        MPI_Type_create_subarray(3, whole, part, origin, MPI_ORDER_C, MPI_FLOAT, &face);
        MPI_Type_commit(&face);
        MPI_Cart_shift(grid, axis, 1, &neighbours[0], &neighbours[1]);
        for (int end = 0; end < 2; end++) {
            if (neighbours[end] == MPI_PROC_NULL) continue;
            MPI_Recv_init(ghosts + (2 * axis + end) * cells, 1, face, neighbours[end], !end, grid, &requests[count++]);
            MPI_Send_init(field, 1, face, neighbours[end], end, grid, &requests[count++]);
        }
    }
    for (int step = 1; step <= steps; step++) {
        MPI_Startall(count, requests);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        if (step % 3 == 0 || step == steps) MPI_Allreduce(MPI_IN_PLACE, field, side, MPI_FLOAT, MPI_SUM, plane);
    }
    MPI_Finalize();
}
