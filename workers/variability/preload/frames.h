/* Walks the calling thread's stack. */
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <unwind.h>

enum { MAX_FRAMES = 64 };

struct frame { char module[PATH_MAX]; uintptr_t offset; };

/* Returns whether the address is in the program or its own libraries, and if so where. */
static int is_in_built_module(uintptr_t address, struct frame *frame) {
    Dl_info place;
    struct link_map *module;
    const char *installation = getenv("SWEEPYARD_INSTALLATION");
    if (!installation || !dladdr1((void *)address, &place, (void **)&module, RTLD_DL_LINKMAP))
        return 0;
    ssize_t length = *module->l_name ? format_into(frame->module, PATH_MAX, "%s", module->l_name)
                                     : readlink("/proc/self/exe", frame->module, PATH_MAX - 1);
    frame->module[length > 0 && length < PATH_MAX ? length : 0] = 0;
    frame->offset = address - module->l_addr;
    return !strncmp(frame->module, installation, strlen(installation));
}

static inline int is_in_program(struct _Unwind_Context *context, struct frame *frame) {
    int is_exact;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    return is_in_built_module(address - !is_exact, frame); /* a return address lies after its call */
}

static inline void log_frame(const char *event, const struct frame *frame) {
    char detail[PATH_MAX + 32];
    format_into(detail, sizeof detail, "%#lx %s", (unsigned long)frame->offset, frame->module);
    log_event(event, detail);
}
