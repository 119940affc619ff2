/* Preloaded into a test: logs the exact value behind every floating-point number that a library
 * formats, and leaves the output as it is. C++ streams and gfortran's WRITE format through
 * snprintf, so they are seen there.
 *
 * The log is $SWEEPYARD_BITS/<MPI rank>, with a line "<as printed> <as hexadecimal>" per number.
 * gfortran's entries start with +. It goes on to round, scale or star out what snprintf gave it.
 */
#include "preload.h"

#include <float.h>
#include <link.h>
#include <math.h>
#include <printf.h>
#include <stddef.h>
#include <stdint.h>

#include "fortran.h"

enum { MAX_ARGUMENTS = 512, MAX_NUMBER = 400, HIGH_DESCRIPTOR = 500 };
static const size_t MAX_LOG = (size_t)1 << 32;
static const char FORTRAN_FORMAT[] = "%+-#.*";

/* Out of the way of the low descriptors, which programs close and reuse. */
static int open_log(void) {
    const char *folder = getenv("SWEEPYARD_BITS");
    char path[4096];
    if (!folder) return -1;
    format_into(path, sizeof path, "%s/%d", folder, own_rank());
    int low = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int high = fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0) return low;
    close(low);
    return high;
}

/* One value has one spelling, so that a wider type or another architecture is no difference. */
static void spell_exactly(char *text, size_t size, widest_float value) {
    long double nearest = value;
    if (!__builtin_isfinite(value) || value == 0 || (LDBL_MANT_DIG <= 64 && nearest == value)) {
        format_into(text, size, "%La", nearest);
        return;
    }
    uint64_t halves[2] = {0};
    memcpy(halves, &value, sizeof value);
    int exponent = (halves[1] >> 48 & 0x7fff) - 16383;
    if (halves[0] << 15 == 0) { /* as %La spells x86's 64-bit significands */
        uint64_t significand = 1UL << 63 | halves[1] << 16 >> 1 | halves[0] >> 49;
        uint64_t fraction = significand << 4;
        int digits = fraction ? 16 - __builtin_ctzl(fraction) / 4 : 0;
        format_into(text, size, "%s0x%lx%s%.*lxp%+d", value < 0 ? "-" : "", significand >> 60,
                    digits ? "." : "", digits, digits ? fraction >> (64 - 4 * digits) : 0, exponent - 3);
        return;
    }
    format_into(text, size, "%s0x1.%012lx%016lxp%+d", value < 0 ? "-" : "",
                halves[1] & 0xffffffffffff, halves[0], exponent);
}

static int is_built(struct dl_phdr_info *library, size_t size, void *installation) {
    (void)size;
    return !strncmp(library->dlpi_name, installation, strlen(installation));
}

/* A filter such as awk formats what it has read back from text, which is not the program's bits. */
static int runs_built_code(void) {
    static int runs, has_looked;
    if (runs) return 1;
    char *installation = getenv("SWEEPYARD_INSTALLATION");
    if (!installation) return runs = 1;
    if (!has_looked) {
        char *real = realpath(installation, NULL), *program = realpath("/proc/self/exe", NULL);
        runs |= real && program && !strncmp(program, real, strlen(real));
        free(real), free(program);
        has_looked = 1;
    }
    return runs |= dl_iterate_phdr(is_built, installation); /* an interpreter may load it later */
}

static void log_text(const char *printed, long length, widest_float value, int is_fortran) {
    static int log = -2;
    static size_t logged;
    while (length > 0 && (*printed == ' ' || *printed == '+')) printed++, length--;
    while (length > 0 && printed[length - 1] == ' ') length--;
    if (length <= 0 || length > MAX_NUMBER || logged > MAX_LOG) return;
    int saved = errno;
    if (log == -2 && runs_built_code()) log = open_log();
    char exact[64], line[MAX_NUMBER + 80];
    is_fortran |= is_in_fortran_write();
    spell_exactly(exact, sizeof exact, is_fortran ? with_fortran_sign(value) : value);
    int size = format_into(line, sizeof line, "%s%.*s %s\n", is_fortran ? "+" : "", (int)length,
                           printed, exact);
    if (log >= 0 && write(log, line, size) == size) logged += size;
    errno = saved;
}

static void log_number(char conversion, int alternate, int precision, long double value,
                       int is_fortran) {
    char format[] = {'%', alternate ? '#' : '-', '.', '*', 'L', conversion, 0}, text[MAX_NUMBER];
    int length = format_into(text, sizeof text, format, precision, value);
    if (length < (int)sizeof text) log_text(text, length, value, is_fortran);
}

/* For a run-time library that formats by itself; see build/flang_output.c. */
void sweepyard_log_fortran(double value) {
    char text[32];
    int length = format_into(text, sizeof text, "%.16e", fabs(value));
    if (isfinite(value)) log_text(text, length, value, 1);
}

/* The index of the argument that `*at` names as `2$`, or else of the next one. */
static int argument_at(const char **at, int *next) {
    size_t digits = strspn(*at, "0123456789");
    if (!digits || (*at)[digits] != '$') return (*next)++;
    int index = atoi(*at) - 1;
    *at += digits + 1;
    return index;
}

/* Fetches the arguments as printf will, keeping the numbers. Returns how many there are. */
static int fetch_arguments(const char *format, va_list values, int most, long double *numbers) {
    int types[most];
    memset(types, 0, sizeof types);
    parse_printf_format(format, most, types);
    for (int i = 0; i < most; i++) {
        int type = types[i] & ~PA_FLAG_MASK, flags = types[i] & PA_FLAG_MASK;
        numbers[i] = 0;
        if (type >= PA_LAST) return i; /* a conversion that the program has registered */
        if (flags & PA_FLAG_PTR || type == PA_POINTER || type == PA_STRING || type == PA_WSTRING)
            (void)va_arg(values, void *);
        else if (type == PA_DOUBLE || type == PA_FLOAT)
            numbers[i] = flags & PA_FLAG_LONG_DOUBLE ? va_arg(values, long double)
                                                     : va_arg(values, double);
        else if (flags & (PA_FLAG_LONG | PA_FLAG_LONG_LONG)) (void)va_arg(values, long long);
        else numbers[i] = va_arg(values, int);
    }
    return most;
}

static void log_numbers(const char *format, va_list values) {
    int count = parse_printf_format(format, 0, NULL), next = 0;
    if (count < 1 || count > MAX_ARGUMENTS) return;
    long double numbers[count];
    count = fetch_arguments(format, values, count, numbers);
    int is_fortran = !strncmp(format, FORTRAN_FORMAT, sizeof FORTRAN_FORMAT - 1);
    for (const char *at = format; (at = strchr(at, '%')) && *++at; at += *at != 0) {
        int unnamed = -1, index = argument_at(&at, &unnamed), precision = -1;
        size_t flags = strspn(at, "-+ #0'I");
        int alternate = memchr(at, '#', flags) != NULL;
        at += flags;
        if (*at == '*') at++, argument_at(&at, &next);
        at += strspn(at, "0123456789");
        if (*at == '.' && at[1] == '*') {
            at += 2;
            int given = argument_at(&at, &next);
            precision = given >= 0 && given < count ? numbers[given] : -1;
        } else if (*at == '.') {
            precision = atoi(++at);
            at += strspn(at, "0123456789");
        }
        at += strspn(at, "hlLqjztZ");
        if (*at == '%' || *at == 'm') continue;
        if (index < 0) index = next++;
        if (*at && strchr("eEfFgGaA", *at) && index < count)
            log_number(*at, alternate, precision, numbers[index], is_fortran);
    }
}

static void observe(const char *format, va_list values) {
    if (!format || !strpbrk(format, "eEfFgGaA")) return;
    int saved = errno;
    va_list copy;
    va_copy(copy, values);
    log_numbers(format, copy);
    va_end(copy);
    errno = saved;
}

#define UNPACK(...) __VA_ARGS__

/* Defines a function of the printf family, and the one like it that takes a va_list. */
#define PRINTF(name, with_list, parameters, arguments) \
    int with_list(UNPACK parameters const char *format, va_list values) { \
        AT_NEAREST; \
        observe(format, values); \
        return REAL(with_list)(UNPACK arguments format, values); \
    } \
    int name(UNPACK parameters const char *format, ...) { \
        AT_NEAREST; \
        va_list values; \
        va_start(values, format); \
        observe(format, values); \
        int length = REAL(with_list)(UNPACK arguments format, values); \
        va_end(values); \
        return length; \
    }

PRINTF(printf, vprintf, (), ())
PRINTF(fprintf, vfprintf, (FILE *file,), (file,))
PRINTF(dprintf, vdprintf, (int file,), (file,))
PRINTF(sprintf, vsprintf, (char *text,), (text,))
PRINTF(snprintf, vsnprintf, (char *text, size_t size,), (text, size,))
PRINTF(asprintf, vasprintf, (char **text,), (text,))
PRINTF(__printf_chk, __vprintf_chk, (int flag,), (flag,))
PRINTF(__fprintf_chk, __vfprintf_chk, (FILE *file, int flag,), (file, flag,))
PRINTF(__dprintf_chk, __vdprintf_chk, (int file, int flag,), (file, flag,))
PRINTF(__sprintf_chk, __vsprintf_chk, (char *text, int flag, size_t room,), (text, flag, room,))
PRINTF(__snprintf_chk, __vsnprintf_chk, (char *text, size_t size, int flag, size_t room,),
       (text, size, flag, room,))
PRINTF(__asprintf_chk, __vasprintf_chk, (char **text, int flag,), (text, flag,))

#define STRFROM(name, type) \
    int name(char *text, size_t size, const char *format, type value) { \
        AT_NEAREST; \
        int length = REAL(name)(text, size, format, value); \
        if (length < (long)size) log_text(text, length, value, 0); \
        return length; \
    }

STRFROM(strfromf, float)
STRFROM(strfromd, double)
STRFROM(strfroml, long double)

#define CONVERT(name, conversion, precision, parameters, arguments) \
    char *name(double value, int digits, UNPACK parameters) { \
        AT_NEAREST; \
        log_number(conversion, 0, precision, value, 0); \
        return REAL(name)(value, digits, UNPACK arguments); \
    }

CONVERT(gcvt, 'g', digits, (char *text), (text))
CONVERT(ecvt, 'e', digits - 1, (int *point, int *sign), (point, sign))
CONVERT(fcvt, 'f', digits, (int *point, int *sign), (point, sign))

/* std::to_chars, and through it std::format, in libstdc++ and in libc++. */
struct to_chars_result { char *end; int error; };

#define TO_CHARS(name, symbol, type, parameters, arguments) \
    struct to_chars_result name(char *, char *, type UNPACK parameters) __asm__(symbol); \
    struct to_chars_result name(char *first, char *last, type value UNPACK parameters) { \
        struct to_chars_result result = REAL_AS(name, symbol)(first, last, value UNPACK arguments); \
        if (!result.error) log_text(first, result.end - first, value, 0); \
        return result; \
    }
#define TO_CHARS_OF(name, start, format, type) \
    TO_CHARS(name##_shortest, start, type, (), ()) \
    TO_CHARS(name##_in_format, start format, type, (, int style), (, style)) \
    TO_CHARS(name##_to_precision, start format "i", type, (, int style, int digits), (, style, digits))
#define TO_CHARS_IN_BOTH(letter, type) \
    TO_CHARS_OF(gnu_##letter, "_ZSt8to_charsPcS_" #letter, "St12chars_format", type) \
    TO_CHARS_OF(llvm_##letter, "_ZNSt3__18to_charsEPcS0_" #letter, "NS_12chars_formatE", type)

TO_CHARS_IN_BOTH(f, float)
TO_CHARS_IN_BOTH(d, double)
TO_CHARS_IN_BOTH(e, long double)

#ifdef __SIZEOF_FLOAT128__
STRFROM(strfromf128, __float128)

/* It takes one conversion, after any `*` for its width and its precision. */
int quadmath_snprintf(char *text, size_t size, const char *format, ...) {
    AT_NEAREST;
    va_list values;
    va_start(values, format);
    int stars[2], count = 0;
    for (const char *at = format; count < 2 && (at = strchr(at, '*')); at++)
        stars[count++] = va_arg(values, int);
    __float128 value = va_arg(values, __float128);
    va_end(values);
    __typeof__(quadmath_snprintf) *real = REAL(quadmath_snprintf);
    int length = count == 0   ? real(text, size, format, value)
                 : count == 1 ? real(text, size, format, stars[0], value)
                              : real(text, size, format, stars[0], stars[1], value);
    if (length < (long)size) log_text(text, length, value, 0);
    return length;
}
#endif
