/* Messages that depend on the number of threads. With EACH, every thread sends. */
#include <mpi.h>
#ifdef _OPENMP
#include <omp.h>
#endif

int main(int argc, char **argv) {
    int provided, threads = 1, sums[64] = {0};
#ifdef _OPENMP
    threads = omp_get_max_threads();
#endif
    MPI_Init_thread(&argc, &argv, EACH ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED, &provided);
#pragma omp parallel
    if (EACH) {
#pragma omp critical
        MPI_Barrier(MPI_COMM_SELF);
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, threads, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
}
