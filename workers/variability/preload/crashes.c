/* Preloaded into a run that is expected to crash: logs the signal and the stack, as events.
 *
 *     crash SIGNAL CODE OVERFLOW    OVERFLOW is the size of the stack, if that ran out
 *     frame OFFSET MODULE           for each frame in the program, innermost first
 *
 * Run-time libraries install handlers of their own, which could not run on a full stack. So in
 * this run they may not.
 */
#include "preload.h"

#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "frames.h"

enum { SPARE_STACK = 1 << 18, PAGE = 4096 };
static const int FATAL[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};

static __thread struct { char *end; size_t size; } stack __attribute__((tls_model("initial-exec")));

static int is_fatal(int number) {
    for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++)
        if (FATAL[i] == number) return 1;
    return 0;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *count) {
    static struct frame frame;
    if (is_in_program(context, &frame)) log_frame("frame", &frame);
    return ++*(int *)count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static char *stack_pointer(const ucontext_t *context) {
#if defined __x86_64__
    return (char *)context->uc_mcontext.gregs[REG_RSP];
#elif defined __aarch64__
    return (char *)context->uc_mcontext.sp;
#else
    return (char *)-1;
#endif
}

static void on_crash(int number, siginfo_t *cause, void *context) {
    static int is_taken;
    while (__atomic_exchange_n(&is_taken, 1, __ATOMIC_ACQ_REL)) pause(); /* one thread tells */
    int overflows = number == SIGSEGV && stack_pointer(context) < stack.end + PAGE, count = 0;
    char detail[64];
    format_into(detail, sizeof detail, "%d %d %zu", number, cause->si_code,
                overflows ? stack.size : 0);
    log_event("crash", detail);
    _Unwind_Backtrace(visit, &count);
    REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

static void prepare_thread(void) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0)
        pthread_attr_getstack(&attributes, (void **)&stack.end, &stack.size);
    sigaltstack(&(stack_t){.ss_sp = malloc(SPARE_STACK), .ss_size = SPARE_STACK}, NULL);
}

static int is_watching;

__attribute__((constructor)) static void watch(void) {
    if (!is_built_program()) return;
    prepare_thread();
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++) REAL(sigaction)(FATAL[i], &action, NULL);
    is_watching = 1;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return REAL(sigaction)(number, is_watching && is_fatal(number) ? NULL : action, old);
}

sighandler_t signal(int number, sighandler_t handler) {
    return is_watching && is_fatal(number) ? SIG_DFL : REAL(signal)(number, handler);
}

struct start { void *(*function)(void *), *argument; };

static void *start_thread(void *start) {
    prepare_thread();
    return ((struct start *)start)->function(((struct start *)start)->argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
    struct start *start = malloc(sizeof *start);
    *start = (struct start){function, argument};
    return REAL(pthread_create)(thread, attributes, start_thread, start);
}
