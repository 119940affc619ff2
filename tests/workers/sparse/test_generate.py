import numpy as np
import pytest

from workers.errors import InputError
from workers.sparse.generate import Family, Generated, generate


@pytest.mark.parametrize("family", Family)
@pytest.mark.parametrize("rows", [1, 2, 50])
def test_a_matrix_is_symmetric_and_dominant(family, rows):
    matrix = generate(Generated(family, rows)).toarray()
    assert matrix.shape == (rows, rows)
    assert np.array_equal(matrix, matrix.T)
    assert (2 * matrix.diagonal() > abs(matrix).sum(axis=1)).all()


@pytest.mark.parametrize(
    ("wanted", "nonzeros"),
    [
        (Generated(Family.GRID2D, 100), 100 + 2 * 2 * 90),
        (Generated(Family.GRID3D, 1000), 1000 + 2 * 3 * 900),
        (Generated(Family.BANDED, 100, 5), 100 + 2 * (99 + 98)),
    ],
)
def test_a_regular_pattern_has_its_stencil(wanted, nonzeros):
    assert generate(wanted).nnz == nonzeros


def test_a_power_law_has_hubs_that_a_random_pattern_lacks():
    random, power_law = (
        np.diff(generate(Generated(family, 10_000)).indptr)
        for family in (Family.RANDOM, Family.POWER_LAW)
    )
    assert [round(random.mean()), round(power_law.mean())] == [9, 9]
    assert power_law.max() > 10 * random.max()


def test_the_seed_decides_the_matrix():
    first, again, other = (generate(Generated(Family.RANDOM, 99, seed=seed)) for seed in (1, 1, 2))
    assert (first != again).nnz == 0
    assert (first != other).nnz > 0


def test_one_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="GiB of memory"):
        Generated(Family.BANDED, 10**13).check()
