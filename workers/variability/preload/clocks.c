/* Preloaded into extra runs of the baseline, to show which of its numbers come from a clock.
 *
 * By default every clock jumps at each reading. A timer that counts whole milliseconds or seconds
 * can read the same in several runs, and would then pass for a result. Under these clocks it
 * cannot, while simulated time stays as it was.
 *
 * With $SWEEPYARD_PACE, the program's clocks only count its readings. Twice the pace then doubles
 * every duration, halves every rate and leaves every share, whatever they are called.
 */
#include "preload.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

/* A year, a month, a day, an hour, a minute and a second: every field of a date moves. */
enum { CALENDAR_SHIFT = (365 + 32) * 86400 + 3661, JUMP = 3, EPOCH = 1600000000 };

/* An MPI library reads the clock as often as it has to wait, so it keeps the real one. */
static int is_the_programs(void *caller) {
    static const char *runtimes[] = {"libgomp", "libomp", "libiomp", "libgfortran", "c++.so", "libifcore"};
    const char *installation = getenv("SWEEPYARD_INSTALLATION");
    Dl_info place;
    if (!installation || !dladdr(caller, &place)) return 0;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strstr(place.dli_fname, runtimes[i])) return 1;
    char *file = realpath(strstr(place.dli_fname, ".so") ? place.dli_fname : "/proc/self/exe", NULL);
    int is_built = file && !strncmp(file, installation, strlen(installation));
    free(file);
    return is_built;
}

/* Takes and returns seconds. Uneven steps of 1/64 s are exact in every type that holds a time. */
static long double changed(long double real, int is_calendar, void *caller) {
    static long readings;
    const char *pace = getenv("SWEEPYARD_PACE");
    if (pace && caller && !is_the_programs(caller)) return real;
    long count = __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);
    if (!pace) return real + JUMP * count + is_calendar * CALENDAR_SHIFT;
    return is_calendar * EPOCH + atoi(pace) * (JUMP * count + count * count % 61 / 64.0L);
}

#define CHANGED(real, is_calendar) changed(real, is_calendar, __builtin_return_address(0))
#define CHANGE(time, fraction, per_second, is_calendar) \
    do { \
        long double now = CHANGED((time).tv_sec + (time).fraction / (long double)per_second, is_calendar); \
        (time).tv_sec = now, (time).fraction = (now - (time).tv_sec) * per_second; \
    } while (0)

time_t time(time_t *result) {
    time_t now = CHANGED(REAL(time)(NULL), 1);
    return result ? *result = now : now;
}

int clock_gettime(clockid_t which, struct timespec *reading) {
    int status = REAL(clock_gettime)(which, reading);
    if (status == 0) CHANGE(*reading, tv_nsec, 1000000000, which == CLOCK_REALTIME);
    return status;
}

int gettimeofday(struct timeval *reading, void *zone) {
    int status = REAL(gettimeofday)(reading, zone);
    if (status == 0) CHANGE(*reading, tv_usec, 1000000, 1);
    return status;
}

clock_t clock(void) {
    return CHANGED(REAL(clock)() / (long double)CLOCKS_PER_SEC, 0) * CLOCKS_PER_SEC;
}

clock_t times(struct tms *used) {
    clock_t now = REAL(times)(used), ticks = 100 * CHANGED(now / 100.0L, 0);
    if (used) used->tms_utime = 100 * CHANGED(used->tms_utime / 100.0L, 0);
    if (used) used->tms_stime = 100 * CHANGED(used->tms_stime / 100.0L, 0);
    return ticks;
}

int getrusage(__rusage_who_t who, struct rusage *used) {
    int status = REAL(getrusage)(who, used);
    if (status == 0) CHANGE(used->ru_utime, tv_usec, 1000000, 0);
    if (status == 0) CHANGE(used->ru_stime, tv_usec, 1000000, 0);
    return status;
}

double MPI_Wtime(void) {
    struct timespec now;
    REAL(clock_gettime)(CLOCK_MONOTONIC, &now);
    return changed(now.tv_sec + now.tv_nsec / 1e9L, 0, NULL);
}

double PMPI_Wtime(void) __attribute__((alias("MPI_Wtime")));
double mpi_wtime_(void) __attribute__((alias("MPI_Wtime")));
