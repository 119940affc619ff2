"""Reduces one module of IR to a summary: its constraints, and what linking needs to know of it.

`tables` says what a summary holds. `walk.cpp` makes one, in the process that `worker` runs, and
`summaries` caches it under the module's content. A summary depends on no other module.
"""
