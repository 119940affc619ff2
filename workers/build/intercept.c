/* Preloaded into every process of the user's build. One that turns out to be a compiler is
 * replaced, before its main runs, by the recorder.
 *
 * Catching the process rather than shadowing its name on PATH also catches compilers that a
 * Makefile names by full path, and the ones that MPI wrappers and libtool run.
 *
 * While a test command is watched, a program of the tree's is replaced likewise, by the recorder of
 * tests.
 *
 * Every other process logs the files that it reads and those that it looks for in vain, since the
 * recipe may depend on both. One that makes for the user's own tree is told why it may not; the
 * kernel keeps it from changing anything there.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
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

static void append(const char *variable, const char *path) {
    const char *log = getenv(variable);
    if (!log || !getenv("SWEEPYARD_COMPILERS")) return;
    int out = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    syscall(SYS_write, out, path, strlen(path) + 1);
    close(out);
}

/* Adds where a link leads to the log that a variable names. */
static void note(const char *variable, const char *link) {
    char path[PATH_MAX] = "";
    if (readlink(link, path, PATH_MAX - 1) > 0) append(variable, path);
}

static _Noreturn void become_recorder(char *module, const char *first, char **rest) {
    size_t count = 0;
    while (rest[count]) count++;
    char *start[] = {getenv("SWEEPYARD_PYTHON"), "-I", "-m", module, (char *)first};
    char **command = calloc(sizeof start / sizeof *start + count + 1, sizeof *command);
    if (command && start[0]) {
        memcpy(mempcpy(command, start, sizeof start), rest, count * sizeof *rest);
        execv(command[0], command);
    }
    perror("sweepyard: cannot record this command");
    _exit(126);
}

static void catch_test(char **arguments) {
    const char *tree = getenv("SWEEPYARD_TESTED");
    char program[PATH_MAX] = "";
    if (!tree || readlink("/proc/self/exe", program, PATH_MAX - 1) <= 0) return;
    const char *script = arguments[1] ? basename(arguments[1]) : "";
    if (strncmp(program, tree, strlen(tree)) && !matches("SWEEPYARD_LAUNCHERS", basename(arguments[0])) &&
        strcmp(script, "test-driver") && strcmp(script, "tap-driver.sh"))
        return;
    become_recorder("workers.build.suites.recorder", program, arguments);
}

/* glibc hands constructors the program's arguments. */
__attribute__((constructor)) static void intercept(int count, char **arguments) {
    if (count < 1) return;
    const char *name = basename(arguments[0]), *started = (const char *)getauxval(AT_EXECFN);
    char **rest = arguments + 1;
    int is_other = matches("SWEEPYARD_OTHER_COMPILERS", name);
    int is_compiler = !is_other && matches("SWEEPYARD_COMPILERS", name);
    if (started && getenv("SWEEPYARD_COMPILERS") && matches("SWEEPYARD_DRIVERS", started)) {
        /* A script's own arguments follow its interpreter's. */
        for (int i = 1; i < count && i <= 2; i++)
            if (!strcmp(arguments[i], started)) rest = arguments + i + 1;
        is_compiler = 1, name = started;
    }
    if (is_other) unsetenv("SWEEPYARD_COMPILERS"); /* nvcc, for one, runs gcc */
    if (is_compiler) become_recorder("workers.build.recorder", name, rest);
    catch_test(arguments);
    note("SWEEPYARD_RAN", "/proc/self/exe");
}

/* Spells a path from the folder `at` in full. */
static int in_full(int at, const char *path, char full[2 * PATH_MAX]) {
    char link[32] = "/proc/self/cwd", folder[PATH_MAX] = "";
    if (at != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", at);
    if (!path || (*path != '/' && readlink(link, folder, PATH_MAX - 1) < 0)) return 0;
    return snprintf(full, 2 * PATH_MAX, "%s%s%s", folder, *folder && folder[1] ? "/" : "", path) > 0;
}

/* Returns the status that it is given, of a call that looked for this path. */
static int looked_for(int at, const char *path, int status) {
    int saved = errno;
    char full[2 * PATH_MAX];
    if (status < 0 && saved == ENOENT && in_full(at, path, full)) append("SWEEPYARD_MISSED", full);
    errno = saved;
    return status;
}

/* Returns the descriptor that it is given. */
static int logged(int at, const char *path, int file) {
    int saved = errno;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    int flags = file >= 0 ? fcntl(file, F_GETFL) : O_PATH;
    if (!(flags & (O_WRONLY | O_PATH))) note("SWEEPYARD_READ", link);
    struct stat status; /* Fortran opens its input files for writing too, but they are not empty */
    if (flags & O_WRONLY || (flags & O_RDWR && fstat(file, &status) == 0 && status.st_size == 0))
        note("SWEEPYARD_WROTE", link);
    errno = saved;
    return looked_for(at, path, file);
}

/* Whether this path, from the folder `at`, is in the user's own tree. */
static int refuses(int at, const char *path) {
    const char *tree = getenv("SWEEPYARD_ORIGINAL");
    char full[2 * PATH_MAX];
    if (!tree || !*tree || !in_full(at, path, full)) return 0;
    size_t length = strlen(tree);
    if (strncmp(full, tree, length) || (full[length] && full[length] != '/')) return 0;
    dprintf(2, "error: %s is in your own tree\n", full);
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
        return logged(at, path, REAL(name)(__VA_ARGS__, flags, mode)); \
    }

#define WATCH_FOPEN(name) \
    FILE *name(const char *path, const char *mode) { \
        if (strpbrk(mode, "wa+") && refuses(AT_FDCWD, path)) return NULL; \
        FILE *file = REAL(name)(path, mode); \
        logged(AT_FDCWD, path, file ? fileno(file) : -1); \
        return file; \
    }

/* These go straight to the kernel, since the C library's names for them vary with its version. */
#define WATCH_LOOKUP(name, at, parameters, call, ...) \
    int watched_##name parameters __asm__(#name); \
    int watched_##name parameters { return looked_for(at, path, syscall(call, at, path, __VA_ARGS__)); }
#define WATCH_STAT(name, version, flags) \
    WATCH_LOOKUP(name, AT_FDCWD, (UNPACK version const char *path, void *status), SYS_newfstatat, \
                 status, flags)
#define UNPACK(...) __VA_ARGS__

WATCH_OPEN(open, AT_FDCWD, (const char *path, int flags, ...), path)
WATCH_OPEN(open64, AT_FDCWD, (const char *path, int flags, ...), path)
WATCH_OPEN(openat, at, (int at, const char *path, int flags, ...), at, path)
WATCH_OPEN(openat64, at, (int at, const char *path, int flags, ...), at, path)
WATCH_FOPEN(fopen)
WATCH_FOPEN(fopen64)
WATCH_STAT(stat, (), 0)
WATCH_STAT(stat64, (), 0)
WATCH_STAT(lstat, (), AT_SYMLINK_NOFOLLOW)
WATCH_STAT(lstat64, (), AT_SYMLINK_NOFOLLOW)
WATCH_STAT(__xstat, (int version,), 0)
WATCH_STAT(__xstat64, (int version,), 0)
WATCH_LOOKUP(fstatat, at, (int at, const char *path, void *status, int flags), SYS_newfstatat,
             status, flags)
WATCH_LOOKUP(access, AT_FDCWD, (const char *path, int mode), SYS_faccessat, mode)
WATCH_LOOKUP(eaccess, AT_FDCWD, (const char *path, int mode), SYS_faccessat, mode)

int faccessat(int at, const char *path, int mode, int flags) {
    return looked_for(at, path, REAL(faccessat)(at, path, mode, flags));
}

DIR *opendir(const char *path) {
    DIR *folder = REAL(opendir)(path);
    int saved = errno;
    char full[2 * PATH_MAX];
    if (in_full(AT_FDCWD, path, full)) append(folder ? "SWEEPYARD_LISTED" : "SWEEPYARD_MISSED", full);
    errno = saved;
    return folder;
}

int chdir(const char *path) {
    return refuses(AT_FDCWD, path) ? -1 : REAL(chdir)(path);
}
