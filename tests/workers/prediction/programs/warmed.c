/* A solver that does not converge, and is called for one step before it is timed. */
#include <mpi.h>
#include <stdlib.h>

static void solve(int most) {
    for (int step = 0; step < most; step++) {
        double own = 1 + drand48(), residual;
        MPI_Allreduce(&own, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (residual < 1e-9) break;
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    solve(1);
    solve(atoi(argv[1]));
    MPI_Finalize();
}
