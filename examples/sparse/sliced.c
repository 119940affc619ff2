/* A transformed SPMATVEC. `prepare` interleaves each slice of four rows, padded with zeros to the
 * longest of them, so that the kernel works on four independent sums. */
#include <stdlib.h>

#include "sparse_kernel.h"

enum { SLICE = 4 };

struct group {
    double value[SLICE];
    int column[SLICE];
};

static int slices, *first_group;
static struct group *groups;

void prepare(struct problem *p) {
    slices = (p->rows + SLICE - 1) / SLICE;
    first_group = calloc(slices + 1, sizeof *first_group);
    for (int i = 0; i < p->rows; i++) {
        int *end = &first_group[i / SLICE + 1];
        int needed = end[-1] + p->start[i + 1] - p->start[i];
        if (needed > *end) *end = needed;
    }
    groups = calloc(first_group[slices], sizeof *groups);
    for (int i = 0; i < p->rows; i++) {
        struct group *group = &groups[first_group[i / SLICE]];
        for (int k = p->start[i]; k < p->start[i + 1]; k++, group++) {
            group->value[i % SLICE] = p->value[k];
            group->column[i % SLICE] = p->column[k];
        }
    }
}

void kernel(const struct problem *p) {
    for (int s = 0; s < slices; s++) {
        double sum[SLICE] = {0};
        for (int g = first_group[s]; g < first_group[s + 1]; g++)
            for (int lane = 0; lane < SLICE; lane++)
                sum[lane] += groups[g].value[lane] * p->x[groups[g].column[lane]];
        for (int lane = 0; lane < SLICE; lane++)
            if (s * SLICE + lane < p->rows) p->y[s * SLICE + lane] = sum[lane];
    }
}
