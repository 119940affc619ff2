/* Times a stretch of work, leaving out what other programs take of its core. */
#include <sched.h>
#include <sys/resource.h>
#include <time.h>

struct moment {
    double wall, cpu;
    long waits;
};

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static long waits_so_far(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static struct moment this_moment(void) {
    struct moment now = {.waits = waits_so_far()};
    now.cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    now.wall = seconds_on(CLOCK_MONOTONIC);
    return now;
}

/* On one core, a process that never waited was either running or pushed aside, so its CPU time is
 * what it would have taken alone. Otherwise only the wall clock can tell. */
static double seconds_since(struct moment start) {
    double wall = seconds_on(CLOCK_MONOTONIC) - start.wall;
    double cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start.cpu;
    cpu_set_t cores;
    int on_one_core = !sched_getaffinity(0, sizeof cores, &cores) && CPU_COUNT(&cores) == 1;
    return on_one_core && waits_so_far() == start.waits && 0 < cpu && cpu < wall ? cpu : wall;
}
