# Does the model that is read from heat.c hold, on this machine and on a simulated cluster?
name: heat-model
kind: predict
program:
  sources: [heat.c]
compiler: gcc -O2
arguments: ${size} 50
sizes: [1000, 2000]
platforms:
  here:
    ranks: [1, 2]
  cluster:
    simgrid: infiniband.xml
    calibration_ranks: [2, 4, 8, 16, 32]
    ranks: [12, 29, 64]
