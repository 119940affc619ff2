/* Counts a program's sends and collective calls through MPI's profiling interface, and times it from
   MPI_Init to MPI_Finalize. Each rank appends its figures to the file that SWEEPYARD_COUNTS names.
   It also keeps the sums of the probes that a profiled program has. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* A library's Fortran bindings call PMPI_Send and the like, so for them those are replaced too. */
#ifdef FORTRAN
#define REAL(name) ({ static __typeof__(PMPI_##name) *real; real ? real : (real = dlsym(RTLD_NEXT, "PMPI_" #name)); })
#define ALSO(name) __typeof__(PMPI_##name) PMPI_##name __attribute__((alias("MPI_" #name)));
#else
#define REAL(name) PMPI_##name
#define ALSO(name)
#endif

enum { MAX_NAMES = 96, MAX_PROBES = 4096, LINE = 80 };

typedef struct { const char *name; long long calls, bytes; } Tally;
typedef struct { MPI_Request request; const char *name; long long bytes; } Persistent;

static Tally tallies[MAX_NAMES];
static Persistent *persistent;
static int persistent_count;
static long long probed[MAX_PROBES], probe_sums[MAX_PROBES];
static long watching;
static double started, computing, resumed, tick;
static const char *small_run; /* the bytes that a rank of one may allocate */

static double processor_time(void) {
    struct timespec now = {0};
#ifndef SMPI_H
    if (small_run) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
#endif
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void enter(void) { computing += processor_time() - resumed - tick; }
static int leave(int status) { return resumed = processor_time(), status; }

/* A negative number asks for the bytes of the next call. */
void sweepyard_probe(long probe, long value) {
    if (probe < 0) watching = -probe;
    else if (probe < MAX_PROBES) probed[probe]++, probe_sums[probe] += value;
}

/* A confined run starts no command, since that could do what no protection of files stops. */
#ifndef SMPI_H
#define UNLESS_CONFINED(name) getenv("SWEEPYARD_CONFINED") ? 0 : (__typeof__(&name))dlsym(RTLD_NEXT, #name)
__attribute__((weak)) int system(const char *command) {
    __typeof__(&system) real = UNLESS_CONFINED(system);
    return real ? real(command) : -1;
}
__attribute__((weak)) FILE *popen(const char *command, const char *mode) {
    __typeof__(&popen) real = UNLESS_CONFINED(popen);
    return real ? real(command, mode) : NULL;
}
#endif

void sweepyard_note(void) {}
void sweepyard_note_(void) {}

int sweepyard_power(int base, int exponent) {
    int power = exponent >= 0 || abs(base) == 1;
    for (int each = 0; each < abs(exponent); each++) power *= base;
    return power;
}

static void tally(const char *name, long long bytes) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    Tally *each = tallies;
    while (each->name && each->name != name) each++;
    each->name = name, each->calls++, each->bytes += bytes;
    if (watching) sweepyard_probe(watching - 1, bytes);
    pthread_mutex_unlock(&lock);
}

static long long bytes_of(long long count, MPI_Datatype type) {
    int size;
    PMPI_Type_size(type, &size);
    return count * size;
}

static int size_of(MPI_Comm comm) { int size; PMPI_Comm_size(comm, &size); return size; }
static int rank_in(MPI_Comm comm) { int rank; PMPI_Comm_rank(comm, &rank); return rank; }

static long long sum_of(const int *counts, MPI_Comm comm) {
    long long sum = 0;
    for (int rank = 0; rank < size_of(comm); rank++) sum += counts[rank];
    return sum;
}

static int start(int status) {
    if ((small_run = getenv("SWEEPYARD_SMALL_RUN"))) {
        setrlimit(RLIMIT_DATA, &(struct rlimit){atoll(small_run), atoll(small_run)});
        double first = processor_time();
        for (int each = 0; each < 16; each++) tick = (processor_time() - first) / (each + 1);
    }
    started = PMPI_Wtime();
    return leave(status);
}

int MPI_Init(int *argc, char ***argv) { return start(REAL(Init)(argc, argv)); }

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return start(REAL(Init_thread)(argc, argv, required, provided));
}

int MPI_Finalize(void) {
    static char text[(MAX_NAMES + MAX_PROBES + 1) * LINE];
    enter();
    int length = sprintf(text, "seconds %.9e %.9e\n", PMPI_Wtime() - started, computing > 0 ? computing : 0);
    for (Tally *each = tallies; each->name; each++)
        length += sprintf(text + length, "%s %lld %lld\n", each->name, each->calls, each->bytes);
    for (int probe = 0; probe < MAX_PROBES; probe++)
        if (probed[probe])
            length += sprintf(text + length, "%d %lld %lld\n", probe, probed[probe], probe_sums[probe]);
    const char *path = getenv("SWEEPYARD_COUNTS");
    int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (file >= 0 && write(file, text, length) != length) perror(path);
    if (file >= 0) close(file);
    return REAL(Finalize)();
}

ALSO(Init) ALSO(Init_thread) ALSO(Finalize)

#define LIST(...) __VA_ARGS__
#define COUNTED(name, parameters, arguments, is_counted, bytes) \
    int MPI_##name(parameters) {                                \
        enter();                                                \
        if (is_counted) tally("MPI_" #name, bytes);             \
        watching = 0;                                           \
        return leave(REAL(name)(arguments));                    \
    }                                                           \
    ALSO(name)
#define BOTH(name, started, parameters, arguments, is_counted, bytes)     \
    COUNTED(name, LIST parameters, LIST arguments, is_counted, bytes)     \
    COUNTED(started, LIST(LIST parameters, MPI_Request *request),         \
            LIST(LIST arguments, request), is_counted, bytes)

#define GIVEN const void *given, int count, MPI_Datatype type
#define ENVELOPE (GIVEN, int to, int tag, MPI_Comm comm), (given, count, type, to, tag, comm)
#define WITH(macro, ...) macro(__VA_ARGS__)
#define SEND(name, started) WITH(BOTH, name, started, ENVELOPE, to != MPI_PROC_NULL, bytes_of(count, type))
SEND(Send, Isend)
SEND(Ssend, Issend)
SEND(Bsend, Ibsend)
SEND(Rsend, Irsend)

COUNTED(Sendrecv,
        LIST(GIVEN, int to, int tag, void *kept, int each, MPI_Datatype as, int from, int from_tag,
             MPI_Comm comm, MPI_Status *status),
        LIST(given, count, type, to, tag, kept, each, as, from, from_tag, comm, status),
        to != MPI_PROC_NULL, bytes_of(count, type))
COUNTED(Sendrecv_replace,
        LIST(void *given, int count, MPI_Datatype type, int to, int tag, int from, int from_tag,
             MPI_Comm comm, MPI_Status *status),
        LIST(given, count, type, to, tag, from, from_tag, comm, status),
        to != MPI_PROC_NULL, bytes_of(count, type))

#define PREPARED(name)                                                                     \
    int MPI_##name(GIVEN, int to, int tag, MPI_Comm comm, MPI_Request *request) {          \
        int status = REAL(name)(given, count, type, to, tag, comm, request);               \
        if (to == MPI_PROC_NULL) return status;                                            \
        persistent = realloc(persistent, ++persistent_count * sizeof *persistent);         \
        persistent[persistent_count - 1] = (Persistent){*request, "MPI_" #name, bytes_of(count, type)}; \
        return status;                                                                     \
    }                                                                                      \
    ALSO(name)
PREPARED(Send_init)
PREPARED(Ssend_init)
PREPARED(Bsend_init)
PREPARED(Rsend_init)

int MPI_Startall(int count, MPI_Request *requests) {
    for (int at = 0; at < count; at++)
        for (Persistent *each = persistent; each < persistent + persistent_count; each++)
            if (each->request == requests[at]) tally(each->name, each->bytes);
    return REAL(Startall)(count, requests);
}

int MPI_Start(MPI_Request *request) { return MPI_Startall(1, request); }

int MPI_Request_free(MPI_Request *request) {
    for (int at = 0; at < persistent_count; at++)
        if (persistent[at].request == *request) persistent[at--] = persistent[--persistent_count];
    return REAL(Request_free)(request);
}

ALSO(Startall) ALSO(Start) ALSO(Request_free)

/* These send nothing of the program's, but a rank may wait in them. */
#define WAITS(name, parameters, arguments) COUNTED(name, LIST parameters, LIST arguments, 0, 0)
#define ASKED int from, int tag, MPI_Comm comm
#define OPEN int count, MPI_Request *requests
WAITS(Recv, (void *kept, int each, MPI_Datatype as, ASKED, MPI_Status *status), (kept, each, as, from, tag, comm, status))
WAITS(Probe, (ASKED, MPI_Status *status), (from, tag, comm, status))
WAITS(Iprobe, (ASKED, int *flag, MPI_Status *status), (from, tag, comm, flag, status))
WAITS(Wait, (MPI_Request *request, MPI_Status *status), (request, status))
WAITS(Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status))
WAITS(Waitall, (OPEN, MPI_Status *status), (count, requests, status))
WAITS(Waitany, (OPEN, int *at, MPI_Status *status), (count, requests, at, status))
WAITS(Testall, (OPEN, int *flag, MPI_Status *status), (count, requests, flag, status))
WAITS(Testany, (OPEN, int *at, int *flag, MPI_Status *status), (count, requests, at, flag, status))
WAITS(Waitsome, (OPEN, int *done, int *at, MPI_Status *status), (count, requests, done, at, status))
WAITS(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
WAITS(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
WAITS(Cart_create, (MPI_Comm comm, int count, const int *sides, const int *wraps, int reorder, MPI_Comm *made),
      (comm, count, sides, wraps, reorder, made))

#define KEPT void *kept, int each, MPI_Datatype as
#define UNEVEN void *kept, const int *counts, const int *starts, MPI_Datatype as
#define REDUCED const void *given, void *kept, int count, MPI_Datatype type, MPI_Op op
#define OWN(in_place) (given == MPI_IN_PLACE ? bytes_of(in_place, as) : bytes_of(count, type))
#define REDUCTION(name, started, times)                                                    \
    BOTH(name, started, (REDUCED, MPI_Comm comm), (given, kept, count, type, op, comm), 1, \
         times * bytes_of(count, type))

BOTH(Barrier, Ibarrier, (MPI_Comm comm), (comm), 1, 0)
BOTH(Bcast, Ibcast, (void *given, int count, MPI_Datatype type, int root, MPI_Comm comm),
     (given, count, type, root, comm), 1, bytes_of(count, type))
BOTH(Reduce, Ireduce, (REDUCED, int root, MPI_Comm comm),
     (given, kept, count, type, op, root, comm), 1, bytes_of(count, type))
REDUCTION(Allreduce, Iallreduce, 1)
REDUCTION(Scan, Iscan, 1)
REDUCTION(Exscan, Iexscan, 1)
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, size_of(comm))
BOTH(Reduce_scatter, Ireduce_scatter,
     (const void *given, void *kept, const int *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
     (given, kept, counts, type, op, comm), 1, bytes_of(sum_of(counts, comm), type))
BOTH(Gather, Igather, (GIVEN, KEPT, int root, MPI_Comm comm),
     (given, count, type, kept, each, as, root, comm), 1, OWN(each))
BOTH(Gatherv, Igatherv, (GIVEN, UNEVEN, int root, MPI_Comm comm),
     (given, count, type, kept, counts, starts, as, root, comm), 1, OWN(counts[root]))
BOTH(Allgather, Iallgather, (GIVEN, KEPT, MPI_Comm comm),
     (given, count, type, kept, each, as, comm), 1, OWN(each))
BOTH(Allgatherv, Iallgatherv, (GIVEN, UNEVEN, MPI_Comm comm),
     (given, count, type, kept, counts, starts, as, comm), 1, OWN(counts[rank_in(comm)]))
BOTH(Alltoall, Ialltoall, (GIVEN, KEPT, MPI_Comm comm),
     (given, count, type, kept, each, as, comm), 1, size_of(comm) * OWN(each))
BOTH(Scatter, Iscatter, (GIVEN, KEPT, int root, MPI_Comm comm),
     (given, count, type, kept, each, as, root, comm), 1,
     kept == MPI_IN_PLACE ? bytes_of(count, type) : bytes_of(each, as))
BOTH(Scatterv, Iscatterv,
     (const void *given, const int *counts, const int *starts, MPI_Datatype type, KEPT, int root,
      MPI_Comm comm),
     (given, counts, starts, type, kept, each, as, root, comm), 1,
     kept == MPI_IN_PLACE ? bytes_of(counts[root], type) : bytes_of(each, as))
BOTH(Alltoallv, Ialltoallv,
     (const void *given, const int *sent, const int *from, MPI_Datatype type, UNEVEN, MPI_Comm comm),
     (given, sent, from, type, kept, counts, starts, as, comm), 1,
     given == MPI_IN_PLACE ? bytes_of(sum_of(counts, comm), as) : bytes_of(sum_of(sent, comm), type))
