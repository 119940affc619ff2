# Two kernels of your own, on a matrix that fits in cache and on one that does not.
kind: sparse
variants: [gcc -O3 -march=native]
kernels: [spmatvec, ceiling]
layouts: [compressed]
matrices:
  - {generate: power_law, rows: 5000}
  - {generate: grid3d, rows: 2e6}
own_kernels:
  sliced:
    source: sliced.c
    version_of: spmatvec
    patterns: [indirection, dynamic_bounds]
  row_maxima:
    source: row_maxima.c
    reference: row_maxima.py
    patterns: [indirection, dynamic_bounds, runtime_conditions]
