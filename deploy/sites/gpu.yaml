# Part of one GPU node.
scheduler: slurm
partition: gpu
cores: 16
gpus: 2
time: 1:00:00
options: [--mem=64G]
setup:
  - module load cuda
