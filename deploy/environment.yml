# Most of the programs that the tests need, for people without root:
#     micromamba create -y -f deploy/environment.yml && micromamba run -n sweepyard make test
name: sweepyard
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - make
  - cmake
  - git
  - gcc
  - gxx
  - gfortran
  - binutils
  - clang
  - clangxx
  - compiler-rt
  - llvm-openmp
  - openmpi
  - postgresql
  - strace
