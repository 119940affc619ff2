/* Preloaded into every process of the user's build. One that turns out to be a compiler is
 * replaced, before its main runs, by the recorder.
 *
 * Catching the process rather than shadowing its name on PATH also catches compilers that a
 * Makefile names by full path, and the ones that MPI wrappers and libtool run.
 *
 * Every other process logs the files that it reads, since the recipe may depend on them. And none
 * may change the user's own tree, which a build can name by its full path.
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
#include <sys/stat.h>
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

/* Adds where a link leads to the log that a variable names. */
static void note(const char *variable, const char *link) {
    const char *log = getenv(variable);
    char path[PATH_MAX] = "";
    if (!log || !getenv("SWEEPYARD_COMPILERS") || readlink(link, path, PATH_MAX - 1) <= 0) return;
    int out = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    syscall(SYS_write, out, path, strlen(path) + 1);
    close(out);
}

/* glibc hands constructors the program's arguments. */
__attribute__((constructor)) static void intercept(int count, char **arguments) {
    if (count < 1) return;
    const char *name = basename(arguments[0]);
    int is_other = matches("SWEEPYARD_OTHER_COMPILERS", name);
    int is_compiler = !is_other && matches("SWEEPYARD_COMPILERS", name);
    /* Nothing that a compiler starts is caught again; nvcc, for one, runs gcc. */
    if (is_compiler || is_other) unsetenv("SWEEPYARD_COMPILERS");
    if (!is_compiler) {
        note("SWEEPYARD_RAN", "/proc/self/exe");
        return;
    }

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
    int saved = errno;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (file >= 0 && (fcntl(file, F_GETFL) & O_ACCMODE) != O_WRONLY) note("SWEEPYARD_READ", link);
    errno = saved;
    return file;
}

/* Whether this path, from the folder `at`, is in the user's own tree. */
static int refuses(int at, const char *path) {
    const char *tree = getenv("SWEEPYARD_ORIGINAL");
    if (!tree || !*tree || !path) return 0;
    char link[32] = "/proc/self/cwd", folder[PATH_MAX] = "", full[2 * PATH_MAX];
    if (at != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    if (*path != '/' && readlink(link, folder, PATH_MAX - 1) < 0) return 0;
    snprintf(full, sizeof full, "%s%s%s", folder, *folder && folder[1] ? "/" : "", path);
    size_t length = strlen(tree);
    if (strncmp(full, tree, length) || (full[length] && full[length] != '/')) return 0;
    dprintf(2, "error: %s is in your own tree, and Sweepyard builds in a copy; "
               "have the build take its top from the folder that it runs in\n", full);
    errno = EROFS;
    return 1;
}

#define WATCH_OPEN(name, at, parameters, ...) \
    int name parameters { \
        va_list rest; \
        va_start(rest, flags); \
        int creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE; \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0; \
        va_end(rest); \
        if ((flags & O_ACCMODE) != O_RDONLY && refuses(at, path)) return -1; \
        return logged(REAL(name)(__VA_ARGS__, flags, mode)); \
    }

#define WATCH_FOPEN(name) \
    FILE *name(const char *path, const char *mode) { \
        if (strpbrk(mode, "wa+") && refuses(AT_FDCWD, path)) return NULL; \
        FILE *file = REAL(name)(path, mode); \
        if (file) logged(fileno(file)); \
        return file; \
    }

#define GUARD(name, is_refused, parameters, ...) \
    int name parameters { return (is_refused) ? -1 : REAL(name)(__VA_ARGS__); }
#define HERE(path) refuses(AT_FDCWD, path)
#define EITHER (refuses(from, old) || refuses(at, path))

WATCH_OPEN(open, AT_FDCWD, (const char *path, int flags, ...), path)
WATCH_OPEN(open64, AT_FDCWD, (const char *path, int flags, ...), path)
WATCH_OPEN(openat, at, (int at, const char *path, int flags, ...), at, path)
WATCH_OPEN(openat64, at, (int at, const char *path, int flags, ...), at, path)
WATCH_FOPEN(fopen)
WATCH_FOPEN(fopen64)
GUARD(chdir, HERE(path), (const char *path), path)
GUARD(mkdir, HERE(path), (const char *path, mode_t mode), path, mode)
GUARD(mkstemp, HERE(path), (char *path), path)
GUARD(remove, HERE(path), (const char *path), path)
GUARD(unlink, HERE(path), (const char *path), path)
GUARD(rename, HERE(old) || HERE(path), (const char *old, const char *path), old, path)
GUARD(unlinkat, refuses(at, path), (int at, const char *path, int flags), at, path, flags)
GUARD(symlinkat, refuses(at, path), (const char *to, int at, const char *path), to, at, path)
GUARD(renameat, EITHER, (int from, const char *old, int at, const char *path), from, old, at, path)
GUARD(renameat2, EITHER, (int from, const char *old, int at, const char *path, unsigned flags),
      from, old, at, path, flags)
