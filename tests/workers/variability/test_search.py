"""Searches over simulated programs. Each test asserts the answer and what it cost."""

import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from workers.variability.search.biggest import find_biggest
from workers.variability.search.culprits import find_all
from workers.variability.search.halving import find_by_halving
from workers.variability.search.minimise import minimise
from workers.variability.search.oracle import NOTHING, Oracle, Response


def oracle_of(effects, count):
    """A program whose error is the sum of the effects whose candidates are all taken."""

    def respond(probe):
        error = sum(size for needed, size in effects.items() if probe >= set(needed))
        return Response(str(error), abs(error))

    ends = {probe: respond(probe) for probe in (NOTHING, frozenset(range(count)))}
    return Oracle(lambda probes: list(map(respond, probes)), ends)


def even(count):
    return dict.fromkeys(range(count), 1.0)


def blamed(blame):
    return [culprit.candidate for culprit in blame.culprits]


def depth(count):
    return math.ceil(math.log2(count))


@st.composite
def programs(draw, fewest, most, largest=300):
    count = draw(st.integers(max(most, 2), largest))
    members = st.integers(0, count - 1)
    return count, draw(st.lists(members, min_size=fewest, max_size=most, unique=True))


def alone(culprits):
    """The first has the largest effect, and no two sets have the same."""
    return {(each,): 2 ** (len(culprits) - rank) for rank, each in enumerate(culprits)}


@given(programs(1, 1))
def test_one_culprit_costs_a_halving_and_two_checks(program):
    count, culprits = program
    oracle = oracle_of(alone(culprits), count)
    assert blamed(oracle.conduct(find_all(even(count)))) == culprits
    assert oracle.probes <= depth(count) + 2


def test_weights_bring_the_mean_cost_near_the_entropy():
    weights = {candidate: 1 / (candidate + 1) ** 2 for candidate in range(200)}
    chances = [weight / sum(weights.values()) for weight in weights.values()]
    mean = 0
    for culprit, chance in enumerate(chances):
        oracle = oracle_of(alone([culprit]), 200)
        assert blamed(oracle.conduct(find_all(weights))) == [culprit]
        mean += chance * oracle.probes
    assert mean <= -sum(chance * math.log2(chance) for chance in chances) + 1.5


@given(programs(2, 12))
def test_several_culprits_are_all_found_and_ranked(program):
    count, culprits = program
    oracle = oracle_of(alone(culprits), count)
    assert blamed(oracle.conduct(find_all(even(count)))) == culprits
    assert oracle.probes <= len(culprits) * (math.log2(count / len(culprits)) + 6)


@given(st.randoms(use_true_random=False).map(lambda random: random.sample(range(32), 20)))
def test_many_culprits_are_scanned_in_few_rounds_for_less_than_halving(culprits):
    ours, control = oracle_of(alone(culprits), 32), oracle_of(alone(culprits), 32)
    assert blamed(ours.conduct(find_all(even(32)))) == culprits
    assert blamed(control.conduct(find_by_halving(even(32)))) == culprits
    assert ours.probes <= 32 + 8 < control.probes
    assert ours.rounds <= 7


@given(programs(2, 4))
def test_culprits_that_act_only_together_are_found_where_halving_gives_up(program):
    count, culprits = program
    oracle = oracle_of({tuple(culprits): 1}, count)
    blame = oracle.conduct(find_all(even(count)))
    assert sorted(blamed(blame)) == sorted(culprits)
    assert all(each.partners | {each.candidate} == set(culprits) for each in blame.culprits)
    assert oracle.probes <= (len(culprits) + 1) * (depth(count) + 3)
    assert not oracle.conduct(find_by_halving(even(count))).verified


@given(programs(3, 3))
def test_culprits_that_cancel_never_bring_blame_on_another(program):
    count, (real, plus, minus) = program
    oracle = oracle_of({(real,): 10, (plus,): 1, (minus,): -1}, count)
    found = set(blamed(oracle.conduct(find_all(even(count)))))
    assert found in ({real}, {real, plus, minus})
    assert oracle.probes <= 3 * (depth(count) + 3)


@given(programs(2, 5))
def test_a_crash_does_not_hide_other_culprits(program):
    count, culprits = program
    oracle = oracle_of(alone(culprits) | {(culprits[0],): math.inf}, count)
    assert blamed(oracle.conduct(find_all(even(count)))) == culprits
    assert oracle.probes <= len(culprits) * (depth(count) + 4)


@given(st.lists(st.integers(0, 2), min_size=32, max_size=32))
def test_any_program_at_all_gets_a_verified_answer(table):
    def result(probe):
        return str(table[sum(2**candidate for candidate in probe)])

    oracle = Oracle(lambda probes: [Response(result(probe)) for probe in probes])
    found = set(blamed(oracle.conduct(find_all(even(5)))))
    assert result(found) == result(range(5))
    assert result(set(range(5)) - found) == result(())
    subsets = [set(each) for size in range(6) for each in itertools.combinations(range(5), size)]
    for culprit in found:
        assert any(result(each | {culprit}) != result(each) for each in subsets)
    assert oracle.probes <= 2**5


@given(programs(4, 12), st.integers(1, 3))
def test_the_biggest_are_found_and_the_rest_is_measured(program, wanted):
    count, culprits = program
    effects = {(each,): 3 ** (len(culprits) - rank) for rank, each in enumerate(culprits)}
    oracle = oracle_of(effects, count)
    blame = oracle.conduct(find_biggest(even(count), wanted))
    assert blamed(blame) == culprits[:wanted]
    assert blame.remaining == sum(list(effects.values())[wanted:])
    assert oracle.probes <= wanted * (2 * depth(count) + 1) + 1


@given(programs(0, 4, largest=40))
def test_minimising_leaves_just_what_is_needed(program):
    count, needed = program
    oracle = oracle_of({tuple(needed): 1}, count)
    search = minimise(NOTHING, frozenset(range(count)), even(count), lambda got: got.size > 0)
    assert oracle.conduct(search) == set(needed)
    assert oracle.probes <= len(needed) * (depth(count) + 2)
