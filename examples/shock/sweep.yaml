# Which flags change the numbers of a small shock solver, and what do they buy?
name: shock
kind: sweep
program:
  sources: ["src/*.c"]
tests:
  blast:
    command: ${exe} blast 200
    tolerance: {relative: 1e-12}
baseline: cc -O0
variants:
  - compilers: [cc]            # the system's compiler; try [gcc, clang]
    levels: [-O2, -O3]
    switches: ["", -march=native, -ffast-math, -march=native -ffast-math -flto]
timing: {budget: 1s}
