/* gfortran gives snprintf only a number's magnitude, and a field of asterisks shows no sign. So
 * the calls that hand it the items of a WRITE note where they are, and the signs are read there.
 */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 widest_float;
#else
typedef long double widest_float;
#endif

enum { MAX_RANK = 15, REAL_TYPE = 3, COMPLEX_TYPE = 4 };

/* An array's descriptor, since gfortran 8. */
struct array {
    char *start;
    size_t offset, element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } dimensions[MAX_RANK];
};

static __thread struct items {
    const char *start;
    const struct array *array; /* NULL for a scalar */
    int kind, parts, was_negative;
    size_t next, count;
} items __attribute__((tls_model("initial-exec")));

static int is_in_fortran_write(void) { return items.start != NULL; }

static widest_float item(size_t index) {
    const char *at = items.start + index % items.parts * (items.kind == 10 ? 16 : items.kind);
    index /= items.parts;
    for (int i = 0; items.array && i < items.array->rank; i++) {
        size_t extent = items.array->dimensions[i].upper - items.array->dimensions[i].lower + 1;
        at += (ptrdiff_t)(index % extent) * items.array->dimensions[i].stride *
              (ptrdiff_t)items.array->element_size;
        index /= extent;
    }
    return items.kind == 4    ? *(const float *)at
           : items.kind == 8  ? *(const double *)at
           : items.kind == 10 ? *(const long double *)at
                              : *(const widest_float *)at;
}

/* Items that are not finite never reach snprintf, and under EN one reaches it twice. */
static widest_float with_fortran_sign(widest_float magnitude) {
    if (!is_in_fortran_write()) return magnitude;
    while (items.next < items.count && !__builtin_isfinite(item(items.next))) items.next++;
    if (items.next < items.count) {
        widest_float value = item(items.next);
        if (value == magnitude || -value == magnitude)
            items.next++, items.was_negative = __builtin_signbit(value) != 0;
    }
    return items.was_negative ? -magnitude : magnitude;
}

#define TRANSFER(name, part_count) \
    void name(void *statement, void *value, int kind) { \
        items = (struct items){value, NULL, kind, part_count, 0, 0, part_count}; \
        REAL(name)(statement, value, kind); \
        items.start = NULL; \
    }

TRANSFER(_gfortran_transfer_real_write, 1)
TRANSFER(_gfortran_transfer_real128_write, 1)
TRANSFER(_gfortran_transfer_complex_write, 2)
TRANSFER(_gfortran_transfer_complex128_write, 2)

void _gfortran_transfer_array_write(void *statement, struct array *array, int kind, size_t length) {
    if (array->type == REAL_TYPE || array->type == COMPLEX_TYPE) {
        int parts = array->type == COMPLEX_TYPE ? 2 : 1;
        items = (struct items){array->start, array, kind, parts, 0, 0, parts};
        for (int i = 0; i < array->rank; i++) {
            ptrdiff_t extent = array->dimensions[i].upper - array->dimensions[i].lower + 1;
            items.count *= extent > 0 ? extent : 0;
        }
    }
    REAL(_gfortran_transfer_array_write)(statement, array, kind, length);
    items.start = NULL;
}
