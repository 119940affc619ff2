# Whole nodes of a CPU partition. Copy this to sites/ in the home folder.
scheduler: slurm
partition: compute
account: my-project
nodes: 4
time: 4h
node_hours: 64
setup:
  - module load gcc openmpi
options: [--qos=low]
launcher_options: [--mpi=pmix]
