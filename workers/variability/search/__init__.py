"""Which of many candidates change a result. Nothing here does I/O.

A search is a generator: it yields the probes that it wants next, and receives their responses.
An `oracle` conducts it. `culprits` finds them all, `biggest` the few that matter most, `minimise`
a smallest set that does something, and `halving` is FLiT's search, kept as a control.
"""
