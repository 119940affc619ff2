/* The collectives whose counts are in arrays, with options read by getopt. Usage: -n N -r ROUNDS */
#include <getopt.h>
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static const struct option options[] = {{"rounds", required_argument, 0, 'r'}, {0}};
    int rank, ranks, n = 100, rounds = 1, option;
    MPI_Init(&argc, &argv);
    while ((option = getopt_long(argc, argv, "n:r:", options, NULL)) != -1) {
        switch (option) {
        case 'n': n = atoi(optarg); break;
        case 'r': rounds = atoi(optarg); break;
        default: exit(2);
        }
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int *counts = malloc(ranks * sizeof(int)), *starts = malloc(ranks * sizeof(int));
    int *wanted = malloc(ranks * sizeof(int)), *places = malloc(ranks * sizeof(int));
    for (int i = 0; i < ranks; i++) {
        counts[i] = n / ranks;
        if (i < n % ranks) counts[i]++;
        starts[i] = i ? starts[i - 1] + counts[i - 1] : 0;
    }
    double *whole = calloc(n + ranks, sizeof *whole), *part = calloc(n + ranks, sizeof *part);
    MPI_Scatterv(whole, counts, starts, MPI_DOUBLE, part, counts[rank], MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int round = 0; round < rounds; round++) {
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, whole, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Alltoall(counts, 1, MPI_INT, wanted, 1, MPI_INT, MPI_COMM_WORLD);
        int total = 0;
        for (int i = 0; i < ranks; i++) places[i] = total, total += wanted[i];
        MPI_Alltoallv(whole, counts, starts, MPI_DOUBLE, part, wanted, places, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Alltoallv(part, wanted, places, MPI_DOUBLE, whole, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Reduce_scatter(whole, part, counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    int before = 0;
    MPI_Exscan(&counts[rank], &before, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank > 0) MPI_Send(whole, before, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD);
    if (rank < ranks - 1) MPI_Recv(part, starts[rank + 1], MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Gatherv(part, counts[rank], MPI_DOUBLE, whole, counts, starts, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
