/* Linked into a program that flang has compiled: shows each real number that it formats to the
 * library that logs exact values, if that is preloaded.
 *
 * flang's run-time library is static, so only the linker can come between: --wrap=NAME sends a
 * call to __wrap_NAME, and leaves the function itself as __real_NAME.
 */
#include <stdbool.h>
#include <stddef.h>

void sweepyard_log_fortran(double value) __attribute__((weak));

#define WRAPPED(type, name, parameters) \
    type __real__FortranAio##name parameters; \
    __attribute__((visibility("hidden"))) type __wrap__FortranAio##name parameters

/* From flang's ISO_Fortran_binding.h. */
enum { FLOAT = 27, DOUBLE = 28, FLOAT_COMPLEX = 34, DOUBLE_COMPLEX = 35 };
struct descriptor {
    char *start;
    size_t element_size;
    int version;
    unsigned char rank;
    signed char type;
    unsigned char attribute, extra;
    struct { ptrdiff_t lower, extent, stride; } dimensions[];
};

static __thread void *unformatted;

static void show(void *statement, double value) {
    if (sweepyard_log_fortran && statement != unformatted) sweepyard_log_fortran(value);
}

static void show_array(void *statement, const struct descriptor *array, int rank, const char *at) {
    int is_single = array->type == FLOAT || array->type == FLOAT_COMPLEX;
    for (ptrdiff_t i = 0; rank && i < array->dimensions[rank - 1].extent; i++)
        show_array(statement, array, rank - 1, at + i * array->dimensions[rank - 1].stride);
    for (size_t i = 0; !rank && i < array->element_size; i += is_single ? 4 : 8)
        show(statement, is_single ? *(const float *)(at + i) : *(const double *)(at + i));
}

WRAPPED(void *, BeginUnformattedOutput, (int unit, const char *file, int line)) {
    return unformatted = __real__FortranAioBeginUnformattedOutput(unit, file, line);
}

WRAPPED(int, EndIoStatement, (void *statement)) {
    if (statement == unformatted) unformatted = NULL;
    return __real__FortranAioEndIoStatement(statement);
}

WRAPPED(bool, OutputDescriptor, (void *statement, const struct descriptor *array)) {
    int type = array->type;
    if (sweepyard_log_fortran && statement != unformatted &&
        (type == FLOAT || type == DOUBLE || type == FLOAT_COMPLEX || type == DOUBLE_COMPLEX))
        show_array(statement, array, array->rank, array->start);
    return __real__FortranAioOutputDescriptor(statement, array);
}

#define OUTPUT(bits, type) \
    WRAPPED(bool, OutputReal##bits, (void *statement, type value)) { \
        show(statement, value); \
        return __real__FortranAioOutputReal##bits(statement, value); \
    } \
    WRAPPED(bool, OutputComplex##bits, (void *statement, type real, type imaginary)) { \
        show(statement, real), show(statement, imaginary); \
        return __real__FortranAioOutputComplex##bits(statement, real, imaginary); \
    }

OUTPUT(32, float)
OUTPUT(64, double)
