/* Preloaded into one extra run of the baseline: makes every clock jump at each reading.
 *
 * A timer that counts whole milliseconds or seconds can read the same in several runs, and would
 * then pass for a result. Under these clocks it cannot, while simulated time stays as it was.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* A year, a month, a day, an hour, a minute and a second: every field of a date moves. */
enum { CALENDAR_SHIFT = (365 + 32) * 86400 + 3661, JUMP = 3 };

static long jump(void) {
    static long readings;
    return JUMP * __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);
}

time_t time(time_t *result) {
    time_t now = REAL(time)(NULL) + CALENDAR_SHIFT + jump();
    return result ? *result = now : now;
}

int clock_gettime(clockid_t which, struct timespec *now) {
    int status = REAL(clock_gettime)(which, now);
    if (status == 0) now->tv_sec += jump() + (which == CLOCK_REALTIME) * CALENDAR_SHIFT;
    return status;
}

int gettimeofday(struct timeval *now, void *zone) {
    int status = REAL(gettimeofday)(now, zone);
    if (status == 0) now->tv_sec += jump() + CALENDAR_SHIFT;
    return status;
}

clock_t clock(void) {
    return REAL(clock)() + jump() * CLOCKS_PER_SEC;
}

clock_t times(struct tms *used) {
    clock_t ticks = 100 * jump(), now = REAL(times)(used);
    if (used) used->tms_utime += ticks, used->tms_stime += ticks;
    return now + ticks;
}

int getrusage(__rusage_who_t who, struct rusage *used) {
    int status = REAL(getrusage)(who, used);
    if (status == 0) used->ru_utime.tv_sec += jump(), used->ru_stime.tv_sec += jump();
    return status;
}
