/* What the libraries that are preloaded into a test share. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The function of this name that the program would have called without us. */
#define REAL(name) REAL_AS(name, #name)
#define REAL_AS(name, symbol) \
    ({ \
        static __typeof__(name) *real; \
        if (!real) real = dlsym(RTLD_NEXT, symbol); \
        real; \
    })

/* Formats without being seen by bits.c. */
static inline int format_into(char *buffer, size_t size, const char *format, ...) {
    static __typeof__(vsnprintf) *real;
    if (!real) real = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "vsnprintf");
    va_list values;
    va_start(values, format);
    int length = real(buffer, size, format, values);
    va_end(values);
    return length;
}

static inline int is_built_program(void) {
    char *installation = getenv("SWEEPYARD_INSTALLATION"), program[4096] = "";
    return installation && readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
           !strncmp(program, installation, strlen(installation));
}

static inline int own_rank(void) {
    static const char *ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks; i++)
        if (getenv(ranks[i])) return atoi(getenv(ranks[i]));
    return 0;
}

/* Adds a line to the file $SWEEPYARD_EVENTS, which events.py reads. */
static inline void log_event(const char *event, const char *detail) {
    const char *path = getenv("SWEEPYARD_EVENTS");
    int saved = errno, file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    char line[4200];
    int length = format_into(line, sizeof line, "%s %.4096s\n", event, detail);
    if (file >= 0 && write(file, line, length) >= 0) close(file);
    errno = saved;
}

/* Until the end of the enclosing block, rounds to nearest whatever rounding.c had chosen. */
#define AT_NEAREST \
    __attribute__((cleanup(resume_rounding))) int chosen_mode = \
        sweepyard_suspend_rounding ? sweepyard_suspend_rounding() : 0

int sweepyard_suspend_rounding(void) __attribute__((weak));
void sweepyard_resume_rounding(int mode) __attribute__((weak));

static inline void resume_rounding(int *mode) {
    if (*mode) sweepyard_resume_rounding(*mode);
}
