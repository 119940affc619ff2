/* Preloaded into every process of the user's build. One that turns out to be a compiler is
 * replaced, before its main runs, by the recorder.
 *
 * Catching the process rather than shadowing its name on PATH also catches compilers that a
 * Makefile names by full path, and the ones that MPI wrappers and libtool run.
 *
 * Every other process logs the files that it reads, since the recipe may depend on them.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int matches(const char *variable, const char *name) {
    const char *pattern = getenv(variable);
    regex_t compiled;
    if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return 0;
    int found = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* glibc hands constructors the program's arguments. */
__attribute__((constructor)) static void intercept(int count, char **arguments) {
    if (count < 1) return;
    const char *name = basename(arguments[0]);
    int is_other = matches("SWEEPYARD_OTHER_COMPILERS", name);
    int is_compiler = !is_other && matches("SWEEPYARD_COMPILERS", name);
    /* Nothing that a compiler starts is caught again; nvcc, for one, runs gcc. */
    if (is_compiler || is_other) unsetenv("SWEEPYARD_COMPILERS");
    if (!is_compiler) return;

    char *recorder[] = {getenv("SWEEPYARD_PYTHON"), "-I", "-m", "workers.build.recorder"};
    enum { WORDS = sizeof recorder / sizeof *recorder };
    char **command = calloc(WORDS + count + 1, sizeof *command);
    if (command && recorder[0]) {
        memcpy(command, recorder, sizeof recorder);
        memcpy(command + WORDS, arguments, count * sizeof *command);
        execv(command[0], command);
    }
    perror("sweepyard: cannot record this compiler");
    _exit(126);
}

/* Returns the descriptor that it is given. */
static int logged(int file) {
    const char *log = getenv("SWEEPYARD_READ");
    if (file < 0 || !log || !getenv("SWEEPYARD_COMPILERS")) return file;
    int saved = errno;
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if ((fcntl(file, F_GETFL) & O_ACCMODE) != O_WRONLY && readlink(link, path, PATH_MAX - 1) > 0) {
        int out = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        syscall(SYS_write, out, path, strlen(path) + 1);
        close(out);
    }
    errno = saved;
    return file;
}

#define WATCH_OPEN(name) \
    int name(const char *path, int flags, ...) { \
        va_list rest; \
        va_start(rest, flags); \
        int creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE; \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0; \
        va_end(rest); \
        return logged(REAL(name)(path, flags, mode)); \
    }

#define WATCH_FOPEN(name) \
    FILE *name(const char *path, const char *mode) { \
        FILE *file = REAL(name)(path, mode); \
        if (file) logged(fileno(file)); \
        return file; \
    }

WATCH_OPEN(open)
WATCH_OPEN(open64)
WATCH_FOPEN(fopen)
WATCH_FOPEN(fopen64)
