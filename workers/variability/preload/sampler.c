/* Preloaded to profile a program, with no hardware counter and no privilege: logs where it is after
 * each quarter of a millisecond on a CPU, as events.
 *
 *     sample OFFSET MODULE    the innermost frame that is in the program or its own libraries
 *
 * A timer of CPU time fires only on the kernel's ticks, which are too few, and fall on the same
 * places in every short run. So it only starts a thread's own fine timer, which stops when the
 * thread waits. That can cut one wait short, as any signal can.
 */
#include "preload.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#include "frames.h"

enum { MAX_SAMPLES = 1 << 20, MICROSECONDS = 250 };

static void *samples[MAX_SAMPLES];
static int count;
static struct { uintptr_t start, end; } built[256];
static int built_count;
static __thread __attribute__((tls_model("initial-exec"))) struct { int timer, is_made; long armed_at; } own;

/* Neither dladdr nor a file may be used in a signal handler, so the ranges are found first. */
static int note_range(struct dl_phdr_info *module, size_t size, void *installation) {
    (void)size;
    char *path = realpath(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", NULL);
    for (int i = 0; path && !strncmp(path, installation, strlen(installation)) && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || built_count == 256) continue;
        built[built_count].start = module->dlpi_addr + segment->p_vaddr;
        built[built_count].end = built[built_count].start + segment->p_memsz, built_count++;
    }
    free(path);
    return 0;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *depth) {
    uintptr_t address = _Unwind_GetIP(context);
    for (int i = 0; i < built_count; i++) {
        if (address < built[i].start || address >= built[i].end) continue;
        int place = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
        if (place < MAX_SAMPLES) samples[place] = (void *)address;
        return _URC_END_OF_STACK;
    }
    return ++*(int *)depth < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000L + now.tv_nsec / 1000;
}

static void arm(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
    if (!own.is_made) {
        event._sigev_un._tid = syscall(SYS_gettid);
        own.is_made = !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &own.timer);
    }
    own.armed_at = cpu_microseconds();
    struct itimerspec once = {.it_value.tv_nsec = MICROSECONDS * 1000};
    if (own.is_made) syscall(SYS_timer_settime, own.timer, 0, &once, NULL);
}

static void on_signal(int number) {
    int depth = 0, saved = errno;
    long used = cpu_microseconds() - own.armed_at;
    if (number != SIGPROF && used > MICROSECONDS / 2) _Unwind_Backtrace(visit, &depth);
    if (number == SIGPROF ? used > 2 * MICROSECONDS : used > MICROSECONDS / 8) arm();
    errno = saved;
}

__attribute__((constructor)) static void start(void) {
    if (!is_built_program()) return;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    _Unwind_Backtrace(visit, &(int){0}); /* loads the unwinder */
    dl_iterate_phdr(note_range, getenv("SWEEPYARD_INSTALLATION"));
    sigfillset(&action.sa_mask);
    sigaction(SIGPROF, &action, NULL), sigaction(SIGRTMAX, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, MICROSECONDS}, {0, MICROSECONDS}}, NULL);
    arm();
}

__attribute__((destructor)) static void report(void) {
    if (built_count) signal(SIGPROF, SIG_IGN), signal(SIGRTMAX, SIG_IGN);
    for (int i = 0; i < count && i < MAX_SAMPLES; i++) {
        struct frame frame;
        if (is_in_built_module((uintptr_t)samples[i], &frame)) log_frame("sample", &frame);
    }
}
