# The programs of benchmarks/prediction.py, with their arguments for each of its parts.
# `growth` has the arguments, the largest N that is fitted, and the power of N that the data grows by.
heat:
  program: {sources: [../examples/predict/heat.c]}
  counts: 1031 12
  network: 1536 20
  growth: [N 40, 1000, 2]
wavefront:
  program: {sources: [../tests/workers/prediction/programs/wavefront.c]}
  counts: 2100 29 8
  simulated: [127, 1021]
  network: 2048 1024 16
  growth: [N 1000 16, 20000, 1]
butterfly:
  program: {sources: [../tests/workers/prediction/programs/butterfly.c]}
  counts: 1001 2
  simulated: [127, 1021]
  network: 20000 5
elimination:
  program: {sources: [../tests/workers/prediction/programs/elimination.c]}
  counts: 13
  unseen: 200
  growth: [N, 400, 2]
farm:
  program: {sources: [../tests/workers/prediction/programs/farm.c]}
  counts: 2063 7
  network: 4096 200
uneven:
  program: {sources: [../tests/workers/prediction/programs/uneven.c]}
  counts: -n 1103 --rounds=1
  unseen: -n 20000 --rounds=1
  simulated: [127, 257]
summa:
  program: {sources: [../tests/workers/prediction/programs/summa.c]}
  counts: 67 32
  network: 512 64
ring:
  program: {sources: [../tests/workers/prediction/programs/ring.c]}
  counts: 1100 0.05
  unseen: 3000 0.05
  simulated: [127, 257]
faces:
  program: {sources: [../tests/workers/prediction/programs/faces.c]}
  counts: 5 4
  network: 32 9
levels:
  program: {sources: [../tests/workers/prediction/programs/levels.cpp]}
  counts: --cells=100 --cycles 2
  unseen: --cells=1000 --cycles 3
teams:
  program: {sources: [../tests/workers/prediction/programs/teams.c]}
  counts: 3
  unseen: 100
swap:
  program: {sources: [../tests/workers/prediction/programs/swap.c]}
  counts: 600 1
  simulated: [127]
  growth: [N 8, 900, 2]
gradient:
  program: {sources: [../tests/workers/prediction/programs/gradient.c]}
  counts: 5000 2
  network: 100000 10
  growth: [N 20, 700000, 1]
sweeps:
  program: {sources: [prediction_programs/sweeps.c]}
  counts: 500 2 1
  unseen: 4000 6 2
means:
  program: {sources: [prediction_programs/means.c]}
  counts: 5000 10 3
  simulated: [127, 1021]
  unseen: 200000 700 6
