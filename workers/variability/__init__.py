"""Whether two builds give the same numbers.

`observe` runs a test and keeps what it wrote; `outputs` reads that back as numbers; `calibrate`
learns from the baseline's own runs which of them are timers; `compare` judges a variant.
"""
