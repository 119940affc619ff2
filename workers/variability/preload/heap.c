/* Preloaded to find which allocation a program reads before it sets it.
 *
 * A block's *site* is the innermost frame of the program's that asked for it. Blocks from the
 * sites whose offsets lie in the range $SWEEPYARD_POISON ("FROM TO") are filled with NaNs, and the
 * others with zeros. Each poisoned site is logged as a `frame` event.
 */
#include "preload.h"

#include "frames.h"

enum { MAX_SITES = 1 << 16 };

extern void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *site) {
    if (is_in_program(context, site)) return _URC_END_OF_STACK;
    ((struct frame *)site)->offset = 0;
    return _URC_NO_REASON;
}

static void *filled(void *block, size_t size) {
    static __thread int is_busy __attribute__((tls_model("initial-exec")));
    static uintptr_t logged[MAX_SITES];
    char *range = getenv("SWEEPYARD_POISON");
    if (!block || !range || is_busy) return block;
    is_busy = 1; /* the unwinder allocates */
    struct frame site = {.offset = 0};
    _Unwind_Backtrace(visit, &site);
    uintptr_t from = strtoul(range, &range, 10), to = strtoul(range, NULL, 10);
    int is_poisoned = site.offset && from <= site.offset && site.offset < to;
    memset(block, is_poisoned ? 0xff : 0, size);
    if (is_poisoned && logged[site.offset % MAX_SITES] != site.offset) {
        logged[site.offset % MAX_SITES] = site.offset;
        log_frame("frame", &site);
    }
    is_busy = 0;
    return block;
}

void *malloc(size_t size) { return filled(__libc_malloc(size), size); }

void *aligned_alloc(size_t alignment, size_t size) {
    return filled(__libc_memalign(alignment, size), size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}
