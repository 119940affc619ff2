scheduler: lsf
partition: normal
nodes: 2
cores: 32
time: 4h
options: ['-R "rusage[mem=4G]"']
