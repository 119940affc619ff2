/* Preloaded into a program that has plug-ins: whatever path it opens one by, it gets the one that
 * was built with its own flags, from the folder $SWEEPYARD_PLUG_INS.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *dlopen(const char *path, int flags) {
    static __thread char built[2 * PATH_MAX];
    const char *folder = getenv("SWEEPYARD_PLUG_INS"), *name = path ? strrchr(path, '/') : NULL;
    if (folder && name && strlen(folder) + strlen(name) < sizeof built) {
        strcpy(stpcpy(built, folder), name);
        if (access(built, R_OK) == 0) path = built;
    }
    /* A tail call, so that the loader still searches the caller's own run path. */
    return ((__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}
