# How does the blast waves' peak density converge with the number of cells?
name: resolution
kind: command
parameters:
  cells: {from: 50, to: 800, times: 2}
inputs: [src]
command: cc -O2 src/*.c -lm -o solver && ./solver blast ${cells}
metrics:
  peak_density: 'peak density = (\S+)'
  solver_seconds: {pattern: 'wall time = (\S+)', unit: s, better: lower}
