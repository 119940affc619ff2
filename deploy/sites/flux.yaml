# Up to four jobs of two whole nodes each, used as they start.
scheduler: flux
partition: pbatch
nodes: 2
jobs: 4
time: 2h
node_hours: 64
