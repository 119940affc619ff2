import itertools

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.kinds.command.matrix import Matrix, Values


@st.composite
def matrices(draw):
    lengths = draw(st.lists(st.integers(1, 4), min_size=1, max_size=4))
    positions = {axis: st.sets(st.integers(0, n - 1)).map(tuple) for axis, n in enumerate(lengths)}
    exclusions = draw(st.lists(st.fixed_dictionaries({}, optional=positions), max_size=3))
    parameters = {f"p{axis}": Values(steps=length) for axis, length in enumerate(lengths)}
    return Matrix(parameters, tuple((name,) for name in parameters), tuple(exclusions))


def by_enumeration(matrix):
    return [
        dict(zip(matrix.parameters, map(str, positions), strict=True))
        for positions in itertools.product(*map(range, matrix.lengths))
        if not any(all(positions[a] in rule[a] for a in rule) for rule in matrix.exclusions)
    ]


@given(matrices())
def test_combinations_and_their_count_agree_with_enumeration(matrix):
    assert list(matrix.combinations()) == by_enumeration(matrix)
    assert matrix.count() == len(by_enumeration(matrix))


@given(matrices(), st.integers(1, 20), st.integers(0, 5))
def test_a_sample_is_distinct_allowed_and_repeatable(matrix, size, seed):
    drawn = matrix.draw(size, seed)
    sample = list(Matrix(matrix.parameters, matrix.axes, (), drawn).combinations())
    assert len(set(drawn)) == len(sample) == min(size, matrix.count())
    assert all(each in by_enumeration(matrix) for each in sample)
    assert drawn == matrix.draw(size, seed)


def test_a_vast_matrix_is_counted_and_sampled_without_being_listed():
    parameters = {name: Values(steps=10**6) for name in "abc"}
    matrix = Matrix(parameters, (("a",), ("b",), ("c",)), ({0: (5,)},))
    assert matrix.count() == 10**18 - 10**12
    assert matrix.draw(3, seed=1) != matrix.draw(3, seed=2)
