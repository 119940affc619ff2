/* Prints the bytes per second that some threads can read from memory: bandwidth BYTES THREADS
 *
 * Sparse kernels mostly read, and from several arrays at once. So this reads one, two and four
 * streams side by side with the widest loads, and keeps the best pass of all.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "clock.h"

typedef uint64_t vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

enum { HUGE_PAGE = 2 << 20, ROUNDS = 4, UNROLLED = 4 };

static size_t bytes_each;
static pthread_barrier_t together;
static volatile uint64_t sink;

static void read_streams(const vector *data, size_t streams) {
    size_t length = bytes_each / sizeof *data / streams, step = UNROLLED / streams;
    const vector *at[UNROLLED];
    for (size_t load = 0; load < UNROLLED; load++)
        at[load] = data + load / step * length + load % step;
    vector sum = {0};
    for (size_t i = 0; i < length; i += step) sum += (at[0][i] + at[1][i]) + (at[2][i] + at[3][i]);
    for (size_t lane = 0; lane < sizeof sum / sizeof sum[0]; lane++) sink += sum[lane];
}

static void *read_own_part(void *fastest_pass) {
    double *fastest = fastest_pass;
    vector *data = aligned_alloc(HUGE_PAGE, bytes_each);
    if (!data) perror("allocating"), exit(1);
    madvise(data, bytes_each, MADV_HUGEPAGE);
    memset(data, 1, bytes_each);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t streams = 1; streams <= UNROLLED; streams *= 2) {
            struct moment start = this_moment();
            pthread_barrier_wait(&together);
            read_streams(data, streams);
            pthread_barrier_wait(&together);
            double seconds = seconds_since(start);
            if (*fastest == 0 || seconds < *fastest) *fastest = seconds;
        }
    }
    return NULL;
}

int main(int count, char **argument) {
    if (count != 3) return 2;
    int threads = atoi(argument[2]);
    bytes_each = (atoll(argument[1]) / threads / HUGE_PAGE + 1) * HUGE_PAGE;
    pthread_t others[threads];
    double fastest[threads];
    memset(fastest, 0, sizeof fastest);
    pthread_barrier_init(&together, NULL, threads);
    for (int i = 1; i < threads; i++)
        if (pthread_create(&others[i], NULL, read_own_part, &fastest[i])) return 1;
    read_own_part(&fastest[0]);
    printf("%.6e\n", (double)bytes_each * threads / fastest[0]);
    return 0;
}
