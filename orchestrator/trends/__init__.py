"""What changed, over stored history.

`pair` compares two runs, `steps` finds lasting changes in noisy series, `review` turns both into a
campaign's events, and `origins` says what else differs between two runs.
"""
