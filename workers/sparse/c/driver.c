/* Sets a problem up, times a kernel on it, and writes what the kernel answered.
 *
 * Every variant links the same object of this file, made without its flags. So no optimiser sees
 * that calls repeat, and the code around the kernel is a constant.
 *
 * Prints the seconds of one call, and those of `prepare`. With no window to time it in, the kernel
 * is called twice, and both answers are written.
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "clock.h"
#include "sparse_kernel.h"

#pragma weak prepare

enum argument {
    LAYOUT = 1, SEED, WINDOW, COLUMNS, STEPS, Y_COUNT, INDICES_COUNT,
    START_FILE, COLUMN_FILE, VALUE_FILE, X_FILE, GIVEN_FILE, ANSWER_FILE, ARGUMENTS
};

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

/* Long enough to dwarf the clock's cost, and short enough that most escape an interrupt. */
static const double BATCH_SECONDS = 100e-6;

static void fail(const char *what) {
    perror(what);
    exit(1);
}

/* Zeroed, and on huge pages if there are any: with small ones, each process gets other cache
 * conflicts. Large arrays are staggered, so that equal indices do not share a cache set. */
static void *allocate(size_t bytes) {
    static char *next;
    static size_t left, regions;
    bytes = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    if (bytes > left) {
        size_t stagger = regions++ * 9 * CACHE_LINE;
        size_t size = ((bytes + stagger) / HUGE_PAGE + 1) * HUGE_PAGE;
        char *region = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (region == MAP_FAILED) fail("allocating");
        region += -(uintptr_t)region % HUGE_PAGE;
        madvise(region, size, MADV_HUGEPAGE);
        next = region + stagger;
        left = size - stagger;
    }
    next += bytes;
    left -= bytes;
    return next - bytes;
}

static void *load(const char *path, size_t item, int *count) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status)) fail(path);
    size_t items = status.st_size / item;
    void *array = allocate(status.st_size);
    if (fread(array, item, items, file) != items) fail(path);
    fclose(file);
    if (count) *count = (int)items;
    return array;
}

/* SplitMix64, so that a seed means one layout on every system. */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Where in memory each nonzero goes, taking them row by row. */
static int *places(const struct problem *p, const char *layout, uint64_t seed) {
    int *place = allocate(p->nonzeros * sizeof *place);
    for (int k = 0; k < p->nonzeros; k++) place[k] = k;
    if (!strcmp(layout, "by_column")) {
        int *next = allocate((p->columns + 1) * sizeof *next);
        for (int k = 0; k < p->nonzeros; k++) next[p->column[k] + 1]++;
        for (int j = 0; j < p->columns; j++) next[j + 1] += next[j];
        for (int k = 0; k < p->nonzeros; k++) place[k] = next[p->column[k]]++;
    } else if (!strcmp(layout, "shuffled")) {
        for (int k = 1; k < p->nonzeros; k++) {
            int other = (int)(next_random(&seed) % (k + 1));
            place[k] = place[other];
            place[other] = k;
        }
    }
    return place;
}

static void turn_into_lists(struct problem *p, const int *place) {
    struct element *elements = allocate(p->nonzeros * sizeof *elements);
    p->first_in_row = allocate(p->rows * sizeof *p->first_in_row);
    p->first_in_column = allocate(p->columns * sizeof *p->first_in_column);
    p->diagonal = allocate(p->rows * sizeof *p->diagonal);
    for (int i = p->rows - 1; i >= 0; i--) {
        for (int k = p->start[i + 1] - 1; k >= p->start[i]; k--) {
            int j = p->column[k];
            struct element *e = &elements[place[k]];
            *e = (struct element){p->value[k], i, j, p->first_in_row[i], p->first_in_column[j]};
            p->first_in_row[i] = p->first_in_column[j] = e;
            if (i == j) p->diagonal[i] = e;
        }
    }
    p->start = p->column = NULL;
    p->value = NULL;
}

static struct problem set_up(char **argument) {
    struct problem p = {.columns = atoi(argument[COLUMNS]), .steps = atoi(argument[STEPS])};
    p.start = load(argument[START_FILE], sizeof(int), &p.rows);
    p.rows--;
    p.column = load(argument[COLUMN_FILE], sizeof(int), &p.nonzeros);
    p.value = load(argument[VALUE_FILE], sizeof(double), NULL);
    if (strcmp(argument[LAYOUT], "compressed"))
        turn_into_lists(&p, places(&p, argument[LAYOUT], strtoull(argument[SEED], NULL, 10)));
    p.x = load(argument[X_FILE], sizeof(double), NULL);
    p.given = load(argument[GIVEN_FILE], sizeof(int), &p.given_count);
    size_t scratch = 4 * (1 + (size_t)(p.rows > p.columns ? p.rows : p.columns));
    p.work = allocate(scratch * sizeof(double));
    p.marks = allocate(scratch * sizeof(int));
    return p;
}

static double seconds_per_call(const struct problem *p, long calls) {
    struct moment start = this_moment();
    for (long call = 0; call < calls; call++) kernel(p);
    return seconds_since(start) / calls;
}

/* The fastest batch within the window, since a disturbance only ever adds time. The first call
 * meets cold caches and untouched pages, and counts only if there is no window. */
static double measure(const struct problem *p, double window) {
    double fastest = seconds_per_call(p, 1);
    if (window == 0) return fastest;
    struct moment start = this_moment();
    long calls = 1;
    while ((fastest = seconds_per_call(p, calls)) * calls < BATCH_SECONDS) calls *= 2;
    while (seconds_since(start) < window) {
        double seconds = seconds_per_call(p, calls);
        if (seconds < fastest) fastest = seconds;
    }
    return fastest;
}

struct outputs {
    void *y, *indices;
    size_t y_bytes, indices_bytes;
};

/* With all bits set, an output that the kernel forgets reads as NaN or -1. */
static void spoil(struct outputs out) {
    memset(out.y, 0xff, out.y_bytes);
    memset(out.indices, 0xff, out.indices_bytes);
}

static void write_answer(struct outputs out, const char *path, const char *mode) {
    FILE *answer = fopen(path, mode);
    if (!answer || fwrite(out.y, 1, out.y_bytes, answer) != out.y_bytes ||
        fwrite(out.indices, 1, out.indices_bytes, answer) != out.indices_bytes || fclose(answer))
        fail(path);
}

int main(int count, char **argument) {
    if (count != ARGUMENTS) {
        fputs("this program is started by Sweepyard; `sweepyard replay` shows how\n", stderr);
        return 2;
    }
    struct problem p = set_up(argument);
    struct outputs out = {.y_bytes = atoll(argument[Y_COUNT]) * sizeof(double),
                          .indices_bytes = atoll(argument[INDICES_COUNT]) * sizeof(int)};
    out.y = p.y = allocate(out.y_bytes);
    out.indices = p.indices = allocate(out.indices_bytes);
    spoil(out);

    double preparing = 0;
    if (prepare) {
        struct moment start = this_moment();
        prepare(&p);
        preparing = seconds_since(start);
    }
    double window = atof(argument[WINDOW]), seconds = measure(&p, window);
    write_answer(out, argument[ANSWER_FILE], "wb");
    if (window == 0) {
        /* A kernel whose later calls skip work would otherwise pass on what its first one left. */
        spoil(out);
        kernel(&p);
        write_answer(out, argument[ANSWER_FILE], "ab");
    }
    printf("\nseconds %.9e %.9e\n", seconds, preparing);
    return 0;
}
