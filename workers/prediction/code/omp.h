/* Stands in for the header where clang has none. */
#pragma once
#ifdef __cplusplus
extern "C" {
#endif
typedef struct { void *held; } omp_lock_t;
int omp_get_max_threads(void), omp_get_num_threads(void), omp_get_thread_num(void);
int omp_get_num_procs(void), omp_in_parallel(void);
void omp_set_num_threads(int), omp_set_dynamic(int), omp_set_nested(int);
void omp_init_lock(omp_lock_t *), omp_destroy_lock(omp_lock_t *);
void omp_set_lock(omp_lock_t *), omp_unset_lock(omp_lock_t *);
double omp_get_wtime(void);
#ifdef __cplusplus
}
#endif
