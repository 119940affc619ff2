"""What changed, over stored history.

`pair` compares two runs, `steps` finds lasting changes in noisy series, `review` turns both into a
campaign's events, and `contrast` says which number changed. `origins` and `patches` say what else
differs between two runs.
"""
