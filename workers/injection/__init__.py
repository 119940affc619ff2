"""Plants small errors in a program's arithmetic, and has bisection's search find them again.

`instrument` makes every operation a site that can be chosen at run time, `perturbation` says what
then happens to it, `locate` is one injection, and `scoring` judges what the search blamed.
After Bentley et al., HPDC 2019.
"""
