// Launched with 256 threads. A mark names the findings of its line: `~` before a minor one.
// A line without a mark must get no warning.
#include <cstdio>

// ---- Active lanes

__global__ void few_lanes(float *out, const float *in) {
  __shared__ float cell[1024];
  int t = threadIdx.x;
  cell[t] = in[t];
  __syncthreads();
  if (t < 4) out[t] = cell[8 * t];       //=
  if (t < 8) out[t + 4] = cell[32 * t];  //= bank_conflict
}

__global__ void bounds_check(float *out, const float *in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;  //=
  out[i] = 2 * in[i];
}

__global__ void few_of_the_grid(float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == n) out[32 * i] = 1;  //=
  if (i < 2) out[64 * i] = 2;   //=
}

__global__ void merged_by_ptxas(float *out, const float *in) {
  __shared__ float cell[1024];
  for (int k = 0; k < 4; ++k) cell[threadIdx.x + 256 * k] = in[threadIdx.x + 256 * k];
  __syncthreads();
  const float *own = cell + 4 * threadIdx.x;
  out[threadIdx.x] = own[0] * own[1] + own[2] * own[3];  //=
}

// ---- Reductions

__global__ void reduce_modulo(float *out, const float *in) {
  __shared__ float sum[256];
  unsigned t = threadIdx.x;
  sum[t] = in[t];
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    __syncthreads();
    if (t % (2 * s) == 0)  //= divergent_branch
      sum[t] += sum[t + s];
  }
  if (t == 0) out[0] = sum[0];
}

__global__ void reduce_strided(float *out, const float *in) {
  __shared__ float sum[256];
  unsigned t = threadIdx.x;
  sum[t] = in[t];
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    __syncthreads();
    if (2 * s * t < blockDim.x)
      sum[2 * s * t] += sum[2 * s * t + s];  //= bank_conflict
  }
  if (t == 0) out[0] = sum[0];
}

__global__ void reduce_sequential(float *out, const float *in) {
  __shared__ float sum[256];
  unsigned t = threadIdx.x;
  sum[t] = in[t];
  for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
    __syncthreads();
    if (t < s)               //=
      sum[t] += sum[t + s];  //=
  }
  if (t == 0) out[0] = sum[0];  //=
}

// ---- The up-sweep of a scan

__global__ void scan_plain(float *out, const float *in) {
  __shared__ float tree[512];
  int t = threadIdx.x;
  tree[t] = in[t], tree[t + 256] = in[t + 256];
  for (int busy = 256, step = 1; busy > 0; busy /= 2, step *= 2) {
    __syncthreads();
    if (t < busy)
      tree[step * (2 * t + 2) - 1] += tree[step * (2 * t + 1) - 1];  //= bank_conflict
  }
  __syncthreads();
  out[t] = tree[t];
}

#define PADDED(i) ((i) + (i) / 32)
__global__ void scan_padded(float *out, const float *in) {
  __shared__ float tree[PADDED(512)];
  int t = threadIdx.x;
  tree[PADDED(t)] = in[t], tree[PADDED(t + 256)] = in[t + 256];
  for (int busy = 256, step = 1; busy > 0; busy /= 2, step *= 2) {
    __syncthreads();
    if (t < busy)
      tree[PADDED(step * (2 * t + 2) - 1)] += tree[PADDED(step * (2 * t + 1) - 1)];  //=
  }
  __syncthreads();
  out[t] = tree[PADDED(t)];
}

// ---- Layouts

__global__ void row_each(float *out, const float *in, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += in[row * n + k];  //= uncoalesced
  out[row] = sum;
}

__global__ void whole_points(float *out, const float3 *points) {
  float3 point = points[threadIdx.x];  //= ~uncoalesced
  out[threadIdx.x] = point.x * point.y + point.z;
}

__global__ void complex_rows(double *out, const double *in) {
  int at = threadIdx.x / 16 * 512 + threadIdx.x % 16 * 2;
  out[threadIdx.x] = in[at] * in[at + 1];  //= ~uncoalesced
}

__global__ void unrolled_triangle(volatile int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 4
  for (int n = 1; n <= i; ++n)  //=
    out[i] = n;
}

// ---- Masks

__global__ void half_arrives(float *out, const float *in) {
  float x = in[threadIdx.x];
  if (threadIdx.x % 32 < 16) x += __shfl_down_sync(~0u, x, 8);  //= shuffle_mask
  out[threadIdx.x] = x;
}

__global__ void half_is_named(float *out, const float *in) {
  float x = in[threadIdx.x];
  if (threadIdx.x % 32 < 16) x += __shfl_xor_sync(0xffff, x, 8);  //=
  if (threadIdx.x < 32) x += __shfl_xor_sync(~0u, x, 1);          //=
  out[threadIdx.x] = x;
}

__global__ void not_in_own_mask(unsigned *out, const int *in) {
  out[threadIdx.x] = __ballot_sync(0xffff, in[threadIdx.x] > 0);  //= shuffle_mask
}

__global__ void vote_by_data(volatile unsigned *out, const int *in) {
  int x = in[threadIdx.x];
  if (x > 0)                                      //= ~divergent_branch
    out[threadIdx.x] = __ballot_sync(~0u, x > 9);  //= shuffle_mask
  out[256 + threadIdx.x] = x;
}

__global__ void others_have_exited(unsigned *out, const int *in) {
  if (threadIdx.x >= 16) return;
  int x = in[threadIdx.x];
  x += __ballot_sync(~0u, x > 0);  //=
  x += __shfl_xor_sync(~0u, x, 8);   //=
  x += __shfl_xor_sync(~0u, x, 16);  //= shuffle_mask
  out[threadIdx.x] = x;
}

__global__ void meets_elsewhere(volatile int *out) {
  if (threadIdx.x % 32 == 0) {
    out[0] = 1;
    __syncwarp();  //=
    out[1] = 1;
  } else {
    __syncwarp();  //=
  }
  out[2] = 1;
}

__global__ void whole_warps_stay(volatile float *out, int n) {
  int rounded = (n + blockDim.x - 1) / blockDim.x * blockDim.x;
  for (int i = threadIdx.x; i < rounded; i += blockDim.x)
    out[i] = __shfl_xor_sync(~0u, out[i], 1);  //=
  out[0] = 0;
}

__global__ void leavers_exit(volatile int *out, int n) {
  if (threadIdx.x >= n) return;
  if (n > 40) out[threadIdx.x] = __ballot_sync(~0u, out[threadIdx.x]);  //=
  out[0] = 0;
}

// ---- Barriers

__global__ void tile_with_holes(float *out, const float *in, int n) {
  __shared__ float tile[256];
  if (threadIdx.x >= n) return;
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();  //= divergent_barrier
  out[threadIdx.x] = tile[255 - threadIdx.x];
}

__global__ void exits_owing_nothing(volatile float *out, int n) {
  if (threadIdx.x >= n) return;
  out[threadIdx.x] = 1;
  __syncthreads();  //= ~divergent_barrier
  out[threadIdx.x] = out[0];
}

__global__ void equal_trip_counts(volatile int *out) {
#pragma unroll 1
  for (int i = threadIdx.x; i < 1024; i += 256) {
    out[i] = 1;
    __syncthreads();  //=
  }
}

__global__ void some_warps(volatile int *out, int n) {
  if (threadIdx.x / 32 < n) {
    __syncthreads();  //= divergent_barrier
    out[0] = 1;
    __syncthreads();  //= ~divergent_barrier
  }
  out[1] = 1;
}

// ---- Local arrays

__global__ void own_bins(int *out, const int *in, int n) {
  int bins[64] = {};
  for (int i = 0; i < n; i++) bins[in[i * 256 + threadIdx.x] & 63]++;  //= local_array
  out[threadIdx.x] = bins[n & 63];                                     //=
}

__global__ void arrays_of_the_library(float *out) {
  out[threadIdx.x] = sinf(out[threadIdx.x]);
  if (threadIdx.x == 0) printf("%f %d\n", out[0], blockIdx.x);
}

// ---- Loads that the compiler moves away from their lines

__global__ void hoisted(float *__restrict__ out, const float *__restrict__ in, int n) {
  int t = threadIdx.x;  //=
  float sum = 0;
  for (int i = 0; i < n; i++) {  //=
    sum = sum * sum + 1;
    sum += in[t * 16];  //= uncoalesced
  }
  out[t] = sum;
}

__global__ void in_both_sides(float *out, const float *in, int n) {
  int t = threadIdx.x;  //=
  if (n > 3) {
    out[t] = in[t * 16];  //= uncoalesced
  } else {
    float x = in[t * 16];
    out[t + 64] = x * x, out[t + 128] = x;
  }
}

__global__ void either(float *out, const float *a, const float *b, int n) {
  float x;
  if (n > 3) x = a[threadIdx.x * 16];
  else x = b[threadIdx.x * 16];
  out[threadIdx.x] = x;  //= uncoalesced
}

// ---- Lanes that are not evenly spaced

__global__ void in_rows(float *out, int n) {
  out[threadIdx.x / 16 * n + threadIdx.x % 16 * 16] = 0;  //= uncoalesced
}

__global__ void diagonal(float *out, int n) {
  for (int k = 0; k < n; k++) out[threadIdx.x * n + threadIdx.x + k] = 0;  //= uncoalesced
}

// ---- A local array in loops that the compiler unrolls, with a remainder

__global__ void powers(float *out, int n) {
  float power[17], x = out[threadIdx.x], p = 1, sum = 0;
  for (int k = 0; k <= n; k++) power[k] = p *= x;
  for (int j = 0; j < n; j++)
    for (int k = 0; k <= n; k++) sum = sum * x + power[k];  //= local_array
  out[threadIdx.x] = sum;
}
