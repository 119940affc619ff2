/* Times MPI's operations on all the ranks that it is started with, and prints `name,bytes,seconds`.
   Usage: messages|network LARGEST_BYTES SECONDS_EACH. With no seconds each is timed once, which is
   all that a simulator needs. With no arguments it does nothing, for the cost of a launch. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SMPI_SHARED_MALLOC
#define SMPI_SHARED_MALLOC(bytes) memset(malloc(bytes), 0, bytes)
#endif

enum { WINDOW = 4, TRIES = 5, PAIRS = 7 };
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, ranks, base, distance, *counts, *starts;
static double patience, delay;
static char *out, *in;

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void linger(double seconds) {
#ifdef SMPI_H
    struct timespec span = {seconds, fmod(seconds, 1) * 1e9};
    nanosleep(&span, NULL);
#else
    for (double start = MPI_Wtime(); MPI_Wtime() - start < seconds;) continue;
#endif
}

/* A simulator has one clock, so all can start at the same instant. */
static void line_up(void) {
    double start = MPI_Wtime() + 1;
    MPI_Allreduce(MPI_IN_PLACE, &start, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    if (!patience) linger(fmax(start - MPI_Wtime(), 0));
}

/* An operation returns the seconds that count, or a negative number for all that it took. */
typedef double Operation(int bytes);

static double slowest(Operation *operation, int bytes, int calls) {
    double seconds = 0;
    line_up();
    for (int call = 0; call < calls; call++) {
        double start = MPI_Wtime(), own = operation(bytes);
        seconds += own < 0 ? MPI_Wtime() - start : own;
    }
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds / calls;
}

static double timed(Operation *operation, int bytes) {
    double tries[TRIES], once = slowest(operation, bytes, 1);
    if (!patience) return once;
    once = slowest(operation, bytes, 1) + delay;
    for (int each = 0; each < TRIES; each++) tries[each] = slowest(operation, bytes, 1 + fmin(patience / TRIES / once, 500));
    qsort(tries, TRIES, sizeof *tries, ascending);
    return tries[TRIES / 2];
}

static void report(const char *name, int bytes, double seconds) {
    if (rank == 0) printf("%s,%d,%.6e\n", name, bytes, seconds);
}

static double there_and_back(int bytes) {
    int other = (base + distance) % ranks;
    if (rank == base) MPI_Send(out, bytes, MPI_BYTE, other, 0, WORLD);
    if (rank == base || rank == other) MPI_Recv(in, bytes, MPI_BYTE, base + other - rank, 0, WORLD, IGNORE);
    if (rank == other) MPI_Send(in, bytes, MPI_BYTE, base, 0, WORLD);
    return -1;
}

/* The mean of some pairs, since ranks that are equally far apart may not be on the network. */
static double one_way(int bytes) {
    int pairs = ranks < PAIRS ? ranks - 1 : PAIRS;
    double seconds = 0;
    for (int pair = 0; pair < pairs; pair++) base = pair * ranks / pairs, seconds += timed(there_and_back, bytes);
    return seconds / pairs / 2;
}

static double stream(int bytes) {
    MPI_Request requests[WINDOW];
    for (int each = 0; each < WINDOW; each++) {
        if (rank == 0) MPI_Isend(out + each * bytes, bytes, MPI_BYTE, 1, 0, WORLD, &requests[each]);
        else MPI_Irecv(in + each * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[each]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    return there_and_back(0);
}

/* The receiver comes late. One of the two calls is timed. */
static double out_of_step(int bytes, int timed_rank) {
    MPI_Barrier(WORLD);
    if (rank == 1) linger(delay);
    double start = MPI_Wtime();
    if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD);
    else MPI_Recv(in, bytes, MPI_BYTE, 0, 0, WORLD, IGNORE);
    return rank == timed_rank ? MPI_Wtime() - start : 0;
}
static double early(int bytes) { return out_of_step(bytes, 0); }
static double late(int bytes) { return out_of_step(bytes, 1); }

static double exchange(int bytes) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + distance) % ranks, 0, in, bytes, MPI_BYTE, (rank + ranks - distance) % ranks, 0, WORLD, IGNORE);
    return -1;
}

static void time_messages(int largest) {
    int eager = 0;
    distance = 1;
    double empty = timed(there_and_back, 0);
    for (double size = 8; size < largest * 1.01; size *= size < 256 || size > 1 << 17 ? 2 : pow(2, patience ? 0.5 : 0.0625)) {
        int bytes = lround(size);
        delay = 0;
        double pair = one_way(bytes), all = timed(stream, bytes) - empty;
        delay = 4 * pair + 4 * empty;
        double sending = timed(early, bytes);
        eager = sending < delay / 2 ? bytes : eager;
        report("pair", bytes, pair);
        report("gap", bytes, fmax(all - pair, 0) / (WINDOW - 1));
        report("late", bytes, fmin(timed(late, bytes), pair));
        report("early", bytes, fmin(sending, pair));
    }
    report("eager", eager, 0);
}

/* Each is given the bytes that a rank sends to, or gets from, one other. */
#define DOUBLES bytes / 8, MPI_DOUBLE
#define UNEVEN counts, starts, MPI_DOUBLE
#define COLLECTIVES(X)                                                      \
    X(Barrier, 0, WORLD)                                                    \
    X(Bcast, 1, out, DOUBLES, 0, WORLD)                                     \
    X(Reduce, 1, out, in, DOUBLES, MPI_SUM, 0, WORLD)                       \
    X(Allreduce, 1, out, in, DOUBLES, MPI_SUM, WORLD)                       \
    X(Scan, 1, out, in, DOUBLES, MPI_SUM, WORLD)                            \
    X(Gather, ranks, out, DOUBLES, in, DOUBLES, 0, WORLD)                   \
    X(Gatherv, ranks, out, DOUBLES, in, UNEVEN, 0, WORLD)                   \
    X(Scatter, ranks, out, DOUBLES, in, DOUBLES, 0, WORLD)                  \
    X(Scatterv, ranks, out, UNEVEN, in, DOUBLES, 0, WORLD)                  \
    X(Allgather, ranks, out, DOUBLES, in, DOUBLES, WORLD)                   \
    X(Allgatherv, ranks, out, DOUBLES, in, UNEVEN, WORLD)                   \
    X(Alltoall, ranks, out, DOUBLES, in, DOUBLES, WORLD)                    \
    X(Alltoallv, ranks, out, UNEVEN, in, UNEVEN, WORLD)                     \
    X(Reduce_scatter, ranks, out, in, counts, MPI_DOUBLE, MPI_SUM, WORLD)

#define DEFINE(name, blocks, ...) static double name(int bytes) { return (void)bytes, MPI_##name(__VA_ARGS__), -1; }
COLLECTIVES(DEFINE)

#define MAKER(name, ...)                    \
    static double name(int bytes) {         \
        MPI_Comm made;                      \
        MPI_##name(WORLD, __VA_ARGS__);     \
        MPI_Comm_free(&made);               \
        return (void)bytes, -1;             \
    }
static MPI_Group everyone;
static int periodic;
MAKER(Comm_split, rank % 2, rank, &made)
MAKER(Comm_dup, &made)
MAKER(Comm_create, everyone, &made)
MAKER(Cart_create, 1, &ranks, &periodic, 0, &made)

static int is_wanted(const char *name, const char *wanted) {
    char word[32];
    sprintf(word, ",%s,", name);
    return !wanted || strstr(wanted, word);
}

/* A library may set up its connections only when they are first used. */
static void time_first_use(void) {
    double seconds[2];
    for (int use = 0; use < 2; use++) {
        double start = MPI_Wtime();
        Bcast(8), Allreduce(8);
        seconds[use] = MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, seconds, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    report("first use", 8, fmax(seconds[0] - seconds[1], 0));
}

static void time_collective(const char *name, Operation *operation, long blocks, int largest) {
    for (long bytes = 8; bytes == 8 || (blocks && bytes * blocks <= largest); bytes *= 4) {
        for (int each = 0; each < ranks; each++) counts[each] = bytes / 8, starts[each] = each * (bytes / 8);
        report(name, bytes, timed(operation, bytes));
    }
}

/* Ranks leave a broadcast or a reduction at different times, so the next one overlaps with it. */
static void time_repeated(const char *name, Operation *operation, int largest) {
    for (long bytes = 8; bytes <= largest; bytes *= 4) {
        double all = slowest(operation, bytes, WINDOW), first = slowest(operation, bytes, 1);
        report(name, bytes, patience ? timed(operation, bytes) : fmax(WINDOW * all - first, 0) / (WINDOW - 1));
    }
}

static void time_network(int largest, const char *wanted) {
    char name[32];
    time_first_use();
    for (distance = 1;; distance = distance * 4 < ranks / 2 ? distance * 4 : ranks / 2) {
        for (long bytes = 8; bytes <= largest; bytes *= 8) {
            sprintf(name, "pair %d", distance);
            report(name, bytes, one_way(bytes));
            sprintf(name, "exchange %d", distance);
            report(name, bytes, timed(exchange, bytes));
        }
        if (distance == ranks / 2) break;
    }
#define TIME(name, blocks, ...) if (is_wanted(#name, wanted)) time_collective(#name, name, blocks, largest);
    COLLECTIVES(TIME)
    time_repeated("repeated Bcast", Bcast, largest), time_repeated("repeated Reduce", Reduce, largest);
    MPI_Comm_group(WORLD, &everyone);
    time_collective("Comm_split", Comm_split, 0, largest);
    time_collective("Comm_dup", Comm_dup, 0, largest);
    TIME(Comm_create, 0, ) TIME(Cart_create, 0, )
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc > 3) {
        int largest = atoi(argv[2]), length;
        size_t room = (size_t)WINDOW * largest + 8 * ranks;
        char library[MPI_MAX_LIBRARY_VERSION_STRING];
        patience = atof(argv[3]);
        out = SMPI_SHARED_MALLOC(room), in = SMPI_SHARED_MALLOC(room);
        counts = malloc(ranks * sizeof *counts), starts = malloc(ranks * sizeof *starts);
        MPI_Get_library_version(library, &length);
        if (rank == 0) printf("library %.*s,0,0\n", (int)strcspn(library, ",\n"), library);
        if (strcmp(argv[1], "messages") == 0) time_messages(largest);
        else time_network(largest, argv[4]);
    }
    MPI_Finalize();
    return 0;
}
