# `qconf -spl` lists the parallel environments. This one puts 16 slots on each host.
scheduler: gridengine
parallel_environment: mpi16
nodes: 2
cores: 16
time: 4h
options: [-l h_vmem=4G]
