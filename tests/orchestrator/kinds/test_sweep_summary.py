from hypothesis import given
from hypothesis import strategies as st

from orchestrator.kinds.sweep.summary import Standing, fastest, pareto_front


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 6)), unique=True))
def test_the_front_is_what_nothing_beats(points):
    standings = [
        Standing(str(point), "differs" if point[0] else "equal", None, *point) for point in points
    ]
    unbeaten = [
        (error, speed)
        for error, speed in points
        if sum(other[0] <= error and other[1] >= speed for other in points) == 1
    ]
    assert pareto_front(standings) == list(map(str, sorted(unbeaten)))


def test_the_fastest_qualifies_and_names_those_too_close_to_call():
    standings = [
        Standing("wrong", "differs", speedup=9.0, interval=(8.9, 9.1)),
        Standing("best", "equal", speedup=2.0, interval=(1.9, 2.1)),
        Standing("close", "equal", speedup=1.9, interval=(1.8, 2.0)),
        Standing("slow", "equal", speedup=1.5, interval=(1.4, 1.6)),
    ]
    winner = fastest(standings, ["equal"])
    assert (winner.variant, winner.ties) == ("best", ["close"])
