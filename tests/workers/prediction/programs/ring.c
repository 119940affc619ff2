/* Bodies that go round a ring, with a struct of settings sent as a derived type, and a loop over
   simulated time. Usage: BODIES END */
#include <math.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double x, y, z, mass; } Body;
static struct Settings { int rank, bodies; double end; } settings;

static int owned(int rank, int ranks) { return settings.bodies / ranks + (rank == ranks - 1) * (settings.bodies % ranks); }

int main(int argc, char **argv) {
    int ranks, lengths[] = {1, 1};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &settings.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!settings.rank) settings.bodies = atoi(argv[1]), settings.end = atof(argv[2]);
    MPI_Aint starts[] = {offsetof(struct Settings, bodies), offsetof(struct Settings, end)};
    MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE}, shared, body;
    MPI_Type_create_struct(2, lengths, starts, types, &shared);
    MPI_Type_contiguous(4, MPI_DOUBLE, &body);
    MPI_Type_commit(&shared);
    MPI_Type_commit(&body);
    MPI_Bcast(&settings, 1, shared, 0, MPI_COMM_WORLD);

    int rank = settings.rank, mine = owned(rank, ranks), most = owned(ranks - 1, ranks);
    Body *own = calloc(most, sizeof *own), *guests = calloc(most, sizeof *own), *next = calloc(most, sizeof *own);
    for (int i = 0; i < mine; i++) own[i] = (Body){i, rank, 0, 1};
    double energy = 0;
    for (double time = 0; time < settings.end; time += 0.1) {
        memcpy(guests, own, mine * sizeof *own);
        for (int hop = 0, owner = rank; hop < ranks; hop++, owner = (owner + ranks - 1) % ranks) {
            for (int i = 0; i < mine; i++)
                for (int j = 0; j < owned(owner, ranks); j++) {
                    double x = own[i].x - guests[j].x, y = own[i].y - guests[j].y, z = own[i].z - guests[j].z;
                    energy += own[i].mass * guests[j].mass / sqrt(x * x + y * y + z * z + 1);
                }
            MPI_Sendrecv(guests, owned(owner, ranks), body, (rank + 1) % ranks, 0, next, most, body,
                         (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            Body *spare = guests;
            guests = next, next = spare;
        }
    }
    printf("%g\n", energy);
    MPI_Finalize();
}
