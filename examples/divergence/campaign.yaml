# Which of these CUDA kernels diverge, waste bandwidth or have bank conflicts?
name: pitfalls
kind: divergence
sources: ["*.cu"]
block: 256
blocks:
  transpose_naive: [32, 32]
  transpose_tiled: [32, 32]
  transpose_padded: [32, 32]
