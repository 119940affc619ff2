/* Ways of writing a loop or keeping a number that an analysis could get wrong. Each case sends
   messages whose number and size show what it computed. Usage: N [CASE] */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CASE(name) __attribute__((noinline)) static void name(void)
#define WORLD MPI_COMM_WORLD

static int rank, ranks, n;
static char out[1 << 16], in[1 << 16];

static void show(long value) {
    MPI_Sendrecv(out, labs(value) % 60013, MPI_CHAR, 0, 0, in, sizeof in, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

CASE(never_equal) {
    int i;
    for (i = 0; i < n; i += 2)
        if (i == rank - 3) break;
    show(i);
}
CASE(downwards) {
    for (size_t i = rank + 2; i-- > 0;) show(i);
    for (unsigned i = rank; i < (unsigned)ranks; i--) show(i);
    for (int i = n; i >= rank; i -= 7) show(i / -3 + i % -4);
}
CASE(second_order) {
    long a = 0, b = 0, c = 0;
    for (int i = 0; i < n; i++) a += (i + rank) % 3, b += a, c += i * i;
    show(b), show(c);
}
CASE(leaves_midway) {
    for (int i = 0;; i++) {
        show(i);
        if (i * i > n + rank) break;
        show(2 * i);
    }
}
CASE(leaves_two_loops) {
    int i, j = 0;
    for (i = 0; i < 9; i++)
        for (j = 0; j < i; j++) {
            if (i * j > rank + 5) goto done;
            show(j);
        }
done:
    show(100 * i + j);
}
CASE(wraps) {
    uint8_t small = 250;
    for (int i = 0; i < 10; i++) show(small += rank);
    for (unsigned i = 0; i < 5; i++) show((i + rank) * 2654435761u >> 20);
    show((short)(n * 3000)), show((unsigned)(rank - 2) / 100000), show((rank - 3) >> 1);
}
CASE(deals_out_a_remainder) {
    int left = n % ranks + rank - 2;
    for (int i = 0; i < ranks; i++) {
        int share = n / ranks;
        if (left > 0) share++, left--;
        show(share * (i + 1));
    }
    show(left);
}
CASE(reads_narrow_fields) {
    int first, second;
    sscanf(" 65540", "%2d%d", &first, &second);
    show(first), show(second);
}
CASE(rounds) {
    for (float t = 0; t < 1.0f; t += 0.1f) show(1);
    for (double h = n; h > 0.3; h /= 2) show(h);
    show(ceil(log2(ranks))), show(pow(n, 1.0 / 3) + 0.5), show(lround(rank * 0.5)), show((float)n / ranks * rank);
}
CASE(overwrites) {
    int table[40] = {0};
    for (int i = 0; i < 30; i++) table[i] = i + rank, table[i + 1] = 7;
    for (int i = 0; i < 30; i += 4) table[i] += table[i + 2];
    table[rank % 8] = 99;
    for (int i = 0; i < 33; i += 3) show(table[i]);
}
CASE(aliases) {
    int a = 1, b = 2, *chosen = rank % 2 ? &a : &b, *other = &a;
    for (int i = 0; i < 5; i++) {
        *chosen += i;
        int *spare = chosen;
        chosen = other, other = spare;
    }
    show(100 * a + b);
}

typedef struct { int low, high; } Range;
typedef struct { Range range; double weight; long sizes[3]; bool is_last; } Part;
__attribute__((noinline)) static Range range_of(int part) { return (Range){n * part / ranks - 1, n * (part + 1) / ranks}; }
__attribute__((noinline)) static long spoil(Part part) { return part.sizes[1] += part.range.high - part.range.low; }
CASE(structs) {
    Part *parts = malloc(ranks * sizeof *parts), own;
    for (int i = 0; i < ranks; i++) parts[i].range = range_of(i), parts[i].sizes[1] = i, parts[i].is_last = i == ranks - 1;
    own = parts[rank];
    show(spoil(own)), show(own.sizes[1] + own.is_last);
    memset(&own, 1, sizeof own);
    show(own.range.low);
}
CASE(remembers) {
    static int calls;
    int last = -1, best = 0, state = 0;
    for (int i = 0; i < n; i++) {
        if (i % 5 == rank) last = i;
        if (i * 7 % 11 > best) best = i * 7 % 11;
        switch (state) {
        case 0: state = 2; break;
        case 2: calls++; /* falls through */
        default: state = (state + rank) % 4;
        }
    }
    show(last), show(best), show(calls);
}
CASE(lists) {
    struct Link { int size; struct Link *next; } *head = NULL;
    for (int i = 0; i < 4; i++) {
        struct Link *link = malloc(sizeof *link);
        *link = (struct Link){n + i * rank, head};
        head = link;
    }
    for (; head; head = head->next) show(head->size);
}
CASE(learns_from_others) {
    int own = rank * rank % 5, all[64], total = 0, from_left = 3;
    MPI_Allgather(&own, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    for (int i = 0; i < rank; i++) total += all[i];
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Scatter(all, 1, MPI_INT, &own, 1, MPI_INT, ranks / 2, WORLD);
    MPI_Sendrecv(&own, 1, MPI_INT, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL, 0, &from_left, 1, MPI_INT,
                 rank ? rank - 1 : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    show(total), show(from_left);
}
CASE(changes_each_step) {
    int size = rank + 1, largest;
    for (int step = 0; step < 4; step++) {
        MPI_Allreduce(&size, &largest, 1, MPI_INT, MPI_SUM, WORLD);
        size = largest % 17 + rank;
        show(size);
    }
}

static void spread(int low, int high) {
    if (high - low < 2) return;
    int middle = (low + high) / 2;
    if (rank == low) show(middle);
    spread(rank < middle ? low : middle, rank < middle ? middle : high);
}
CASE(recurs) { spread(0, ranks); }

int main(int argc, char **argv) {
    static void (*const cases[])(void) = {
        never_equal, downwards, second_order, leaves_midway, leaves_two_loops, wraps, rounds, overwrites,
        deals_out_a_remainder, reads_narrow_fields,
        aliases, structs, remembers, lists, learns_from_others, changes_each_step, recurs,
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    n = atoi(argv[1]);
    if (argc > 2) cases[atoi(argv[2])]();
    else for (size_t each = 0; each < sizeof cases / sizeof *cases; each++) cases[each]();
    MPI_Finalize();
}
