/* Preloaded to find where NaNs and infinities are made: logs each place once, in order, as events.
 *
 *     trap CODE OFFSET MODULE    SIGFPE's si_code, and the innermost frame that is in the program
 *
 * The program goes on as if nothing had trapped: the instruction is repeated with the traps off,
 * in a single step, after which they are on again. That needs x86-64.
 */
#include "preload.h"

#ifdef __x86_64__
#include <signal.h>
#include <ucontext.h>

#include "frames.h"

enum { MASKS = 0x80 | 0x200 | 0x400, FLAGS = 0x1 | 0x4 | 0x8, SINGLE_STEP = 0x100 };
enum { MAX_TRAPS = 200000, MAX_PLACES = 4096 };

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *code) {
    static uintptr_t places[MAX_PLACES];
    static int count;
    struct frame frame;
    if (!is_in_program(context, &frame)) return _URC_NO_REASON;
    for (int i = 0; i < count; i++)
        if (places[i] == _Unwind_GetIP(context)) return _URC_END_OF_STACK;
    if (count == MAX_PLACES) return _URC_END_OF_STACK;
    places[count++] = _Unwind_GetIP(context);
    char detail[PATH_MAX + 48];
    format_into(detail, sizeof detail, "%d %#lx %s", *(int *)code, (unsigned long)frame.offset, frame.module);
    log_event("trap", detail);
    return _URC_END_OF_STACK;
}

static void on_trap(int number, siginfo_t *cause, void *state) {
    static int traps;
    static char is_busy;
    mcontext_t *registers = &((ucontext_t *)state)->uc_mcontext;
    if (number == SIGTRAP) {
        registers->gregs[REG_EFL] &= ~SINGLE_STEP;
        registers->fpregs->mxcsr &= ~(MASKS | FLAGS);
        return;
    }
    if (cause->si_code == FPE_INTDIV) _exit(128 + SIGFPE);
    while (__atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE)) {}
    _Unwind_Backtrace(visit, &cause->si_code);
    __atomic_clear(&is_busy, __ATOMIC_RELEASE);
    registers->fpregs->mxcsr |= MASKS;
    if (++traps < MAX_TRAPS) registers->gregs[REG_EFL] |= SINGLE_STEP;
}

static int is_watching;

__attribute__((constructor)) static void watch(void) {
    if (!is_built_program()) return;
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    REAL(sigaction)(SIGFPE, &action, NULL), REAL(sigaction)(SIGTRAP, &action, NULL);
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~(MASKS | FLAGS));
    is_watching = 1;
    log_event("trapping", "");
}

/* Run-time libraries would put handlers of their own in. */
static int is_ours(int number) { return is_watching && (number == SIGFPE || number == SIGTRAP); }

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return REAL(sigaction)(number, is_ours(number) ? NULL : action, old);
}

sighandler_t signal(int number, sighandler_t handler) {
    return is_ours(number) ? SIG_DFL : REAL(signal)(number, handler);
}
#endif
