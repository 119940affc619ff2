# Kind `command`: how the blast waves' peak density converges with the number of cells.
name: resolution
kind: command
parameters:
  cells: {from: 50, to: 800, times: 2}
inputs: [shock/src]
command: cc -O2 shock/src/*.c -lm -o solver && ./solver blast ${cells}
metrics:
  peak_density: 'peak density = (\S+)'
  solver_seconds: {pattern: 'wall time = (\S+)', unit: s, better: lower}
