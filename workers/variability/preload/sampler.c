/* Preloaded to profile a program, with no hardware counter and no privilege: logs where it is after
 * each millisecond or so of CPU time, as events.
 *
 *     sample OFFSET MODULE    the innermost frame that is in the program or its own libraries
 */
#include "preload.h"

#include <signal.h>
#include <sys/time.h>

#include "frames.h"

enum { MAX_SAMPLES = 1 << 20, MICROSECONDS = 1000 };

static void *samples[MAX_SAMPLES];
static int count;
static struct { uintptr_t start, end; } built[256];
static int built_count;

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

static void on_tick(int number) {
    int depth = 0, saved = errno;
    (void)number, _Unwind_Backtrace(visit, &depth);
    errno = saved;
}

__attribute__((constructor)) static void start(void) {
    if (!is_built_program()) return;
    on_tick(0); /* loads the unwinder */
    dl_iterate_phdr(note_range, getenv("SWEEPYARD_INSTALLATION"));
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, MICROSECONDS}, {0, MICROSECONDS}}, NULL);
}

__attribute__((destructor)) static void report(void) {
    if (built_count) setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    for (int i = 0; i < count && i < MAX_SAMPLES; i++) {
        struct frame frame;
        if (is_in_built_module((uintptr_t)samples[i], &frame)) log_frame("sample", &frame);
    }
}
