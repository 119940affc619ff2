# A kind of your own. First `pip install` this folder.
kind: code_size
source: dot.c
compilers: [cc -O0, cc -Os, cc -O3 -funroll-loops]
