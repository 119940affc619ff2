/* Preloaded into a test: logs what decides whether its output can be trusted. events.py reads it.
 *
 *     foreign PATH       it loaded this in place of the library of that name that was built
 *     threads            it started a thread of its own
 *     world SIZE ASKED   its MPI world had this size, and its launcher meant that one
 */
#include "preload.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>

static int check_library(struct dl_phdr_info *library, size_t size, void *installation) {
    (void)size;
    const char *name = strrchr(library->dlpi_name, '/');
    char built[PATH_MAX];
    struct stat ours, loaded;
    format_into(built, sizeof built, "%s/lib%s", (char *)installation, name ? name : "/?");
    if (stat(built, &ours) == 0 && stat(library->dlpi_name, &loaded) == 0 &&
        (ours.st_dev != loaded.st_dev || ours.st_ino != loaded.st_ino))
        log_event("foreign", library->dlpi_name);
    return 0;
}

__attribute__((constructor)) static void check_libraries(void) {
    if (is_built_program()) dl_iterate_phdr(check_library, getenv("SWEEPYARD_INSTALLATION"));
}

/* MPI libraries start threads to make progress, which compute nothing. */
static int is_of_mpi(void *function) {
    static const char *names[] = {"libopen-", "libpmix", "libmpi", "libuc", "libfabric", "/mca_",
                                  "libevent", "libpsm"};
    Dl_info place;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (dladdr(function, &place) && strstr(place.dli_fname, names[i])) return 1;
    return 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    static int is_logged;
    if (!is_logged && !is_of_mpi(start)) is_logged = 1, log_event("threads", "");
    return REAL(pthread_create)(thread, attributes, start, argument);
}

/* The world's handle is an address in Open MPI, and a constant in MPICH and its kin. */
static void log_world(void) {
    static int is_logged;
    int (*size_of)(void *, int *) = dlsym(RTLD_DEFAULT, "PMPI_Comm_size");
    void *world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    if (!world && dlsym(RTLD_DEFAULT, "MPIR_Dup_fn")) world = (void *)0x44000000;
    int size;
    if (is_logged++ || !size_of || !world || size_of(world, &size) != 0) return;
    static const char *sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int asked = 1;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (getenv(sizes[i]) && atoi(getenv(sizes[i])) > asked) asked = atoi(getenv(sizes[i]));
    char detail[32];
    format_into(detail, sizeof detail, "%d %d", size, asked);
    log_event("world", detail);
}

/* A library that was opened privately, as by Python, is not behind us but is still loaded. */
static void *finaliser(const char *name, void *caller) {
    Dl_info place;
    void *function = dlsym(RTLD_NEXT, name);
    if (function || !dladdr(caller, &place)) return function;
    return dlsym(dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

#define FINALISE(name) \
    int name(void) { \
        log_world(); \
        return ((int (*)(void))finaliser(#name, __builtin_return_address(0)))(); \
    }

FINALISE(MPI_Finalize)
FINALISE(PMPI_Finalize) /* Fortran's bindings call this one */
