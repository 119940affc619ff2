// Kernels that need more than 32 registers, mostly for values that a whole warp shares.

// A polynomial in two variables. Its 25 coefficients stay live throughout the loop.
extern "C" __global__ void surface(float *heights, const float2 *points, const float *coefficients,
                                   int count) {
  float c[5][5];
#pragma unroll
  for (int term = 0; term < 25; ++term)
    c[term / 5][term % 5] = coefficients[blockIdx.y * 25 + term];
#pragma unroll 1
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) {
    float2 point = points[at];
    float height = 0;
#pragma unroll
    for (int row = 0; row < 5; ++row) {
      float sum = 0;
#pragma unroll
      for (int column = 0; column < 5; ++column)
        sum = fmaf(sum, point.x, c[row][column]);
      height = fmaf(height, point.y, sum);
    }
    heights[blockIdx.y * count + at] = height;
  }
}

// A 6x6 matrix is applied to each thread's state, again and again.
extern "C" __global__ void evolve(float *states, const float *matrix, int steps) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  float m[36], state[6];
#pragma unroll
  for (int entry = 0; entry < 36; ++entry)
    m[entry] = matrix[entry] / 3;
#pragma unroll
  for (int row = 0; row < 6; ++row)
    state[row] = states[row * threads + thread];
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    float next[6] = {};
#pragma unroll
    for (int entry = 0; entry < 36; ++entry)
      next[entry / 6] = fmaf(m[entry], state[entry % 6], next[entry / 6]);
#pragma unroll
    for (int row = 0; row < 6; ++row)
      state[row] = next[row];
  }
#pragma unroll
  for (int row = 0; row < 6; ++row)
    states[row * threads + thread] = state[row];
}
