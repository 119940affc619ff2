scheduler: pbs
partition: workq
account: my-project
nodes: 2
cores: 64
time: 4h
