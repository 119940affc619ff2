/* The ceiling: y = A x on compressed rows, with threads, vectors and prefetching spelled out.
 *
 * The vectors are pairs because rows are short, and a wider gather costs more than it saves.
 */
#include <stdint.h>
#include <string.h>

#include "sparse_kernel.h"

typedef double pair __attribute__((vector_size(16)));

enum { AHEAD = 256 }; /* nonzeros; about what memory delivers during one miss */
enum { FIRST = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : 32, SECOND = 32 - FIRST };

/* Loads are what a core runs out of, so one fetches both columns. */
static inline pair two_products(const double *value, const int *column, const double *x) {
    pair values;
    uint64_t columns;
    memcpy(&values, value, sizeof values);
    memcpy(&columns, column, sizeof columns);
    return values * (pair){x[(uint32_t)(columns >> FIRST)], x[(uint32_t)(columns >> SECOND)]};
}

static inline pair four_products(const double *value, const int *column, const double *x) {
    return two_products(value, column, x) + two_products(value + 2, column + 2, x);
}

static inline double row_times(const double *value, const int *column, int count, const double *x) {
    pair sum = {0, 0};
    for (;; count -= 8, value += 8, column += 8) {
        __builtin_prefetch(value + AHEAD);
        __builtin_prefetch(column + AHEAD);
        if (count < 8) break;
        sum += four_products(value, column, x) + four_products(value + 4, column + 4, x);
    }
    if (count & 4) sum += four_products(value, column, x), value += 4, column += 4;
    if (count & 2) sum += two_products(value, column, x), value += 2, column += 2;
    return count & 1 ? sum[0] + sum[1] + *value * x[*column] : sum[0] + sum[1];
}

void kernel(const struct problem *p) {
    const int *start = p->start, *column = p->column;
    const double *value = p->value, *x = p->x;
    double *y = p->y;
#pragma omp parallel for schedule(static) firstprivate(start, column, value, x, y)
    for (long i = 0; i < p->rows; i++)
        y[i] = row_times(value + start[i], column + start[i], start[i + 1] - start[i], x);
}
