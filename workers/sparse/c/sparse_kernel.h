/* What a kernel is given. A kernel is a C file that defines `kernel`, and may define `prepare`. */
#ifndef SPARSE_KERNEL_H
#define SPARSE_KERNEL_H

/* The columns of the dense matrices of SPMATMAT, which are stored row by row. */
enum { DENSE_COLUMNS = 4 };

/* One nonzero of an orthogonal linked list. Both of its lists are in rising order. */
struct element {
    double value;
    int row, column;
    struct element *next_in_row, *next_in_column;
};

struct problem {
    int rows, columns, nonzeros;
    int steps; /* of an iterative method */

    /* The matrix in compressed rows, or NULL: row i is start[i] up to start[i + 1]. */
    const int *start, *column;
    const double *value;

    /* The matrix in linked lists, or NULL. A diagonal element that is not stored is NULL. */
    struct element **first_in_row, **first_in_column, **diagonal;

    /* Further inputs. */
    const double *x;
    const int *given;
    int given_count;

    /* Outputs. Every call must write all of them, whatever they held before. */
    double *y;
    int *indices;

    /* Scratch: each has 4 * (1 + the larger of rows and columns) places. */
    double *work;
    int *marks;

    void *state; /* for `prepare` to leave things in */
};

/* Called many times, and timed. */
void kernel(const struct problem *p);

/* Called once beforehand, and timed apart. */
void prepare(struct problem *p);

#endif
