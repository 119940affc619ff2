"""What row_maxima.c should answer."""


def reference(matrix, x):
    return abs(matrix * x).max(axis=1).toarray()
