/* What the source cannot tell. Usage: CASE */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double data[1000], other[1000];

static void swap(int count) {
    MPI_Sendrecv(data, count, MPI_DOUBLE, 0, 0, other, 1000, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void descend(int at) {
    swap(1);
    if (data[at] > 0) descend(at + 1), descend(at + 2);
}

static void once(void) { swap(1); }
static void twice(void) { swap(1), swap(1); }
__attribute__((weak)) void elsewhere(int *count);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 1000; i++) data[i] = i % 4;
    int count = 5, step = 0;
    MPI_Win window;
    void (*volatile chosen)(void) = data[rand() % 4] > 1 ? once : twice, (*table[50])(void);
    switch (argv[1][0]) {
    case 'c':
        for (step = 0; step < 500; step++) {
            swap(2);
            if (data[step] * step > 20) break;
        }
        for (int i = 0; i < 40; i++)
            if (data[i] > 2)
                MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; i < 8; i++) MPI_Bcast(other, (int)data[i] * 10, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        break;
    case 'i':
        if (scanf("%d", &count) != 1) return 1;
        for (int i = 0; i < count; i++) swap(count);
        break;
    case 'r': descend(1); break;
    case 'p':
        table[rand() % 50] = chosen;
        table[rand() % 50]();
        break;
    case 'o':
        MPI_Win_create(data, sizeof data, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Put(other, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
        break;
    case 'e':
        elsewhere(&count);
        swap(count);
        break;
    default:
        fprintf(stderr, "no such case\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
}
