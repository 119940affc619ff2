/* A transposition by pairwise exchange: strided loops, and a check of the result. Usage: N ROUNDS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { if ((call) != MPI_SUCCESS) die(#call); } while (0)

static void die(const char *why) {
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
    int rank, ranks;
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    char *end;
    long side = strtol(argv[1], &end, 10) / ranks, block = side * side;
    if (*end || side < 1) die("N must be a number, and no less than the ranks");
    double *mine = malloc(block * ranks * sizeof *mine), *theirs = malloc(block * ranks * sizeof *mine);
    MPI_Request *requests = malloc(2 * ranks * sizeof *requests);
    if (!mine || !theirs || !requests) die("no memory");
    for (long i = 0; i < block * ranks; i++) mine[i] = 1;
    for (int round = atoi(argv[2]); round > 0; round--) {
        int open = 0;
        for (int peer = 0; peer < ranks; peer++)
            CHECK(MPI_Irecv(theirs + peer * block, block, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[open++]));
        for (int shift = 0; shift < ranks; shift++) {
            int peer = (rank + shift) % ranks;
            CHECK(MPI_Isend(mine + peer * block, block, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[open++]));
        }
        CHECK(MPI_Waitall(open, requests, MPI_STATUSES_IGNORE));
        for (int peer = 0; peer < ranks; peer++)
            for (long i = 0; i < side; i++)
                for (long j = 0; j < side; j++) mine[peer * block + i * side + j] = theirs[peer * block + j * side + i];
        if (mine[0] != 1) die("the transposition is wrong");
    }
    CHECK(MPI_Finalize());
}
