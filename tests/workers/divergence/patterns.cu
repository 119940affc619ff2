// Compiled by nvcc, and by clang without CUDA's headers. The tests look lines up by their marks.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define atomicAdd __nvvm_atom_add_gen_i
#endif
#define APART __device__ __attribute__((noinline))

struct Point {
  float x, y, z;
};

__global__ void strides(float *out, const float *in, const Point *points, const int *at, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = in[i];   //= unit
  sum += points[i].y;  //= fields
  sum += in[n];        //= broadcast
  sum += in[n - i];    //= backwards
  sum += in[i * n];    //= run time
  int far = at[i];
  sum += in[far];      //= gather
  out[i] = sum;
}

__global__ void loops(float *out, const float *in, int n) {
  int first = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 4
  for (int i = first; i < n; i += blockDim.x * gridDim.x)
    out[i] = in[i];  //= over the grid
  int found = first;
  while (in[found] > 0)
    ++found;
  out[found + 9] = 1;  //= after a search
}

__global__ void banks(float *out, const float *in) {
  __shared__ float square[32][32], padded[32][33];
  __shared__ double wide[256];
  unsigned t = threadIdx.x, lane = t % 32, warp = t / 32;
  square[warp][lane] = padded[warp][lane] = wide[t] = in[t];
  __syncthreads();
  float sum = square[lane][warp];       //= column
  sum += padded[lane][warp];            //= padded
  sum += (&square[0][0])[2 * t];        //= every other
  sum += wide[255 - t];                 //= doubles
  sum += square[t % 16][t / 16];        //= halves
  sum += square[lane][lane ^ warp];     //= swizzled
  out[t] = sum;
}

__global__ void branches(volatile int *out, const int *in, int n) {
  unsigned t = threadIdx.x;
  int datum = in[t];  //= loaded
  if (datum > 3)      //= by data
    out[0] = 1;
  out[1] = 0;
  if (n > 3)  //= by parameter
    out[2] = 2;
  out[3] = 0;
  if (t / 32 == n)  //= by warp
    out[4] = 3;
}

APART void meet() { __syncthreads(); }

__global__ void barriers(volatile int *out, int n) {
  if (threadIdx.x == 3)
    out[0] = 1;
  __syncthreads();  //= after a join
  for (int i = 0; i < n; ++i) {
    out[1] = i;
    __syncthreads();  //= in a uniform loop
  }
  if (threadIdx.y == 0)
    __syncthreads();  //= for one row
  out[2] = 0;
  if (threadIdx.x < 7)
    meet();  //= in a callee
}

APART void put(float *out, int index, int flag) {
  if (flag > 2)          //= passed flag
    out[2 * index] = 1;  //= passed index
}

__global__ void calls(float *out, int n) { put(out, blockIdx.x * 64 + threadIdx.x, n); }

__global__ void counts(int *bins) {
  atomicAdd(bins + threadIdx.x, 1);  //= atomic
}
