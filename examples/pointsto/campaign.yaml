# What may each indirect call of a small event loop reach, and do the solvers agree?
name: events
kind: pointsto
program:
  sources: [events.c]
fields: [true, false]
solvers: [cpu, naive]         # add `gpu` where there is one
