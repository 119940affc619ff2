/* Preloaded into every process of the user's build. One that turns out to be a compiler is
 * replaced, before its main runs, by the recorder.
 *
 * Catching the process rather than shadowing its name on PATH also catches compilers that a
 * Makefile names by full path, and the ones that MPI wrappers and libtool run.
 */
#define _GNU_SOURCE
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    int is_compiler = matches("SWEEPYARD_COMPILERS", name);
    /* Nothing that a compiler starts is caught again; nvcc, for one, runs gcc. */
    if (is_compiler || matches("SWEEPYARD_OTHER_COMPILERS", name)) unsetenv("SWEEPYARD_COMPILERS");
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
