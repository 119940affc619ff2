name: events
kind: pointsto
program:
  sources: [events.c]
fields: [true, false]
solvers: [cpu, naive]         # add `gpu` where there is one
