// Two fields of different sizes change places, sizes and all. Usage: N STEPS
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <utility>
#include <vector>

struct Field {
    int rows, columns;
    double spacing;
    long halo;
    std::vector<double> values;
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc != 3) {
        std::puts("Usage: fields N STEPS");
        return MPI_Finalize();
    }
    int n = std::atoi(argv[1]), steps = std::atoi(argv[2]);
    Field now{n, n, 0.1, 1, std::vector<double>(2 * n)}, next{n, 2 * n, 0.1, 2, now.values};
    for (int step = 0; step < steps; step++) {
        MPI_Bcast(now.values.data(), now.columns, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        std::swap(now, next);
    }
    MPI_Finalize();
}
