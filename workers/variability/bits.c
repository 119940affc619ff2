/* Preloaded into a test: logs the exact value behind every floating-point number that the
 * printf family formats, and leaves the output as it is. C++ streams and gfortran's WRITE
 * format through snprintf, so they are seen too.
 *
 * The log is $SWEEPYARD_BITS/<MPI rank>, with a line "<as printed> <as hexadecimal>" per number.
 */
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

enum { LARGEST_LOG = 1 << 29, LONGEST_NUMBER = 400, HIGH_DESCRIPTOR = 500 };

#define REAL(name) \
    ({ \
        static __typeof__(name) *real; \
        if (!real) real = dlsym(RTLD_NEXT, #name); \
        real; \
    })

static int format_into(char *buffer, size_t size, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = REAL(vsnprintf)(buffer, size, format, values);
    va_end(values);
    return length;
}

/* Out of the way of the low descriptors, which programs close and reuse. */
static int open_log(void) {
    static const char *ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    const char *folder = getenv("SWEEPYARD_BITS"), *rank = NULL;
    for (size_t i = 0; i < sizeof ranks / sizeof *ranks && !rank; i++) rank = getenv(ranks[i]);
    char path[4096];
    if (!folder) return -1;
    format_into(path, sizeof path, "%s/%d", folder, rank ? atoi(rank) : 0);
    int low = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int high = fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0) return low;
    close(low);
    return high;
}

static void log_number(char conversion, int alternate, int precision, long double value) {
    static int log = -2;
    static size_t logged;
    if (log == -2) log = open_log();
    char format[16], line[LONGEST_NUMBER + 64];
    format_into(format, sizeof format, "%%%s.*L%c %%La\n", alternate ? "#" : "", conversion);
    int length = format_into(line, sizeof line, format, precision, value, value);
    if (log < 0 || length >= (int)sizeof line || logged > LARGEST_LOG) return;
    if (write(log, line, length) == length) logged += length;
}

/* Walks the arguments as printf will. At anything unusual it stops, and logs nothing wrong. */
static void log_numbers(const char *at, va_list values) {
    while ((at = strchr(at, '%'))) {
        size_t flags = strspn(++at, "-+ #0'I");
        int alternate = memchr(at, '#', flags) != NULL, precision = -1;
        at += flags;
        if (*at == '*') at++, (void)va_arg(values, int);
        at += strspn(at, "0123456789");
        if (*at == '$') return;
        if (*at == '.' && *++at == '*') at++, precision = va_arg(values, int);
        else if (at[-1] == '.') precision = strtol(at, (char **)&at, 10);
        size_t sizes = strspn(at, "hlLqjzt");
        int is_long = sizes && *at != 'h', is_long_double = sizes && *at == 'L';
        at += sizes;
        if (!*at) return;
        char conversion = *at++;
        if (strchr("eEfFgGaA", conversion)) {
            long double value = is_long_double ? va_arg(values, long double) : va_arg(values, double);
            log_number(conversion, alternate, precision, value);
        } else if (strchr("diouxXcC", conversion)) {
            if (is_long) (void)va_arg(values, long long);
            else (void)va_arg(values, int);
        } else if (strchr("spnS", conversion)) {
            (void)va_arg(values, void *);
        } else if (!strchr("%m", conversion)) {
            return;
        }
    }
}

static void observe(const FILE *stream, const char *format, va_list values) {
    if (stream == stderr || !format) return;
    int saved = errno;
    va_list copy;
    va_copy(copy, values);
    log_numbers(format, copy);
    va_end(copy);
    errno = saved;
}

#define UNPACK(...) __VA_ARGS__

/* Defines a function of the family and its twin that takes a va_list. */
#define INTERPOSE(name, twin, stream, parameters, arguments) \
    int twin(UNPACK parameters const char *format, va_list values) { \
        observe(stream, format, values); \
        return REAL(twin)(UNPACK arguments format, values); \
    } \
    int name(UNPACK parameters const char *format, ...) { \
        va_list values; \
        va_start(values, format); \
        observe(stream, format, values); \
        int length = REAL(twin)(UNPACK arguments format, values); \
        va_end(values); \
        return length; \
    }

INTERPOSE(printf, vprintf, NULL, (), ())
INTERPOSE(fprintf, vfprintf, file, (FILE *file,), (file,))
INTERPOSE(dprintf, vdprintf, NULL, (int file,), (file,))
INTERPOSE(sprintf, vsprintf, NULL, (char *text,), (text,))
INTERPOSE(snprintf, vsnprintf, NULL, (char *text, size_t size,), (text, size,))
INTERPOSE(asprintf, vasprintf, NULL, (char **text,), (text,))
INTERPOSE(__printf_chk, __vprintf_chk, NULL, (int flag,), (flag,))
INTERPOSE(__fprintf_chk, __vfprintf_chk, file, (FILE *file, int flag,), (file, flag,))
INTERPOSE(__dprintf_chk, __vdprintf_chk, NULL, (int file, int flag,), (file, flag,))
INTERPOSE(__sprintf_chk, __vsprintf_chk, NULL, (char *text, int flag, size_t room,),
          (text, flag, room,))
INTERPOSE(__snprintf_chk, __vsnprintf_chk, NULL, (char *text, size_t size, int flag, size_t room,),
          (text, size, flag, room,))
INTERPOSE(__asprintf_chk, __vasprintf_chk, NULL, (char **text, int flag,), (text, flag,))
