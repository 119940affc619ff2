/* Heat flow on a square plate, split over a grid of ranks. Usage: heat N STEPS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    MPI_Comm grid;
    MPI_Datatype column;
    int rows, columns, north, south, west, east;
} Plate;

static int share(int n, int parts, int part) { return n / parts + (part < n % parts); }

static void divide(Plate *plate, int n) {
    int ranks, rank, sides[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, sides);
    MPI_Cart_create(MPI_COMM_WORLD, 2, sides, periodic, 0, &plate->grid);
    MPI_Comm_rank(plate->grid, &rank);
    MPI_Cart_coords(plate->grid, rank, 2, place);
    MPI_Cart_shift(plate->grid, 0, 1, &plate->north, &plate->south);
    MPI_Cart_shift(plate->grid, 1, 1, &plate->west, &plate->east);
    plate->rows = share(n, sides[0], place[0]);
    plate->columns = share(n, sides[1], place[1]);
    MPI_Type_vector(plate->rows, 1, plate->columns + 2, MPI_DOUBLE, &plate->column);
    MPI_Type_commit(&plate->column);
}

static void exchange(const Plate *plate, double *u) {
    int rows = plate->rows, columns = plate->columns, width = columns + 2;
    MPI_Comm grid = plate->grid;
    MPI_Request requests[8];
    MPI_Irecv(&u[1], columns, MPI_DOUBLE, plate->north, 0, grid, &requests[0]);
    MPI_Irecv(&u[(rows + 1) * width + 1], columns, MPI_DOUBLE, plate->south, 0, grid, &requests[1]);
    MPI_Irecv(&u[width], 1, plate->column, plate->west, 0, grid, &requests[2]);
    MPI_Irecv(&u[width + columns + 1], 1, plate->column, plate->east, 0, grid, &requests[3]);
    MPI_Isend(&u[width + 1], columns, MPI_DOUBLE, plate->north, 0, grid, &requests[4]);
    MPI_Isend(&u[rows * width + 1], columns, MPI_DOUBLE, plate->south, 0, grid, &requests[5]);
    MPI_Isend(&u[width + 1], 1, plate->column, plate->west, 0, grid, &requests[6]);
    MPI_Isend(&u[width + columns], 1, plate->column, plate->east, 0, grid, &requests[7]);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc != 3) {
        fprintf(stderr, "usage: heat N STEPS\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int n = atoi(argv[1]), steps = atoi(argv[2]);
    Plate plate;
    divide(&plate, n);
    long width = plate.columns + 2, cells = (plate.rows + 2) * width;
    double *u = calloc(cells, sizeof *u), *next = calloc(cells, sizeof *u), heat = 0;
    for (long cell = 0; cell < cells; cell++) u[cell] = 1;

    for (int step = 0; step < steps; step++) {
        exchange(&plate, u);
        for (long i = 1; i <= plate.rows; i++)
            for (long at = i * width + 1; at <= i * width + plate.columns; at++)
                next[at] = 0.25 * (u[at - width] + u[at + width] + u[at - 1] + u[at + 1]);
        double *old = u;
        u = next, next = old;
        if (step % 10 == 9) MPI_Allreduce(&u[width + 1], &heat, 1, MPI_DOUBLE, MPI_SUM, plate.grid);
    }
    printf("heat %g\n", heat);
    MPI_Finalize();
}
