"""How messages share links, and how collectives become messages."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.workers.prediction.made_up import BYTE, LATENCY, PLATFORM, curve, platform
from workers.prediction.timing.algorithms import ALGORITHMS, Round
from workers.prediction.timing.messages import play, price_messages
from workers.prediction.timing.recognition import Recogniser, events_of
from workers.prediction.timing.topology import topology_in

MEGABYTE = 1 << 20
FLOW = MEGABYTE * BYTE


def seconds(algorithm, ranks, platform, home, block=MEGABYTE):
    events = events_of(algorithm, ranks)
    events["bytes"] *= block
    routes = price_messages(events, platform, ranks)
    clocks, stuck = play(events, routes, ranks, 0, home)
    assert not stuck
    return clocks


def at_once(sources, targets, blocks=1.0):
    return lambda _: [Round(np.array(sources), np.array(targets), blocks)]


def fair_ends(messages):
    """Slowly: until the next one ends, fill the most crowded link first."""
    left, now, ends = dict(enumerate(size for _, _, size in messages)), 0, {}
    routes = [{("out", source), ("in", target)} for source, target, _ in messages]
    while left:
        rates, used = {}, Counter()
        while unsettled := left.keys() - rates.keys():
            crowds = Counter(link for each in unsettled for link in routes[each])
            rate, full = min(((1 - used[link]) / count, link) for link, count in crowds.items())
            for each in (each for each in unsettled if full in routes[each]):
                rates[each] = rate
                used.update(dict.fromkeys(routes[each], rate))
        now += (step := min(left[each] / rates[each] for each in left))
        left = {each: work - step * rates[each] for each, work in left.items()}
        ends |= dict.fromkeys(left, now)
        left = {each: work for each, work in left.items() if work > 1e-9}
    return ends


@pytest.mark.parametrize("seed", range(5))
def test_messages_share_links_fairly(shared_home, seed):
    random = np.random.default_rng(seed)
    sources, sizes = random.integers(0, 8, 20), random.uniform(0.1, 1, 20)
    targets = (sources + random.integers(1, 8, 20)) % 8
    ends = fair_ends(list(zip(sources, targets, sizes, strict=True)))
    expected = [
        LATENCY + FLOW * max(end for at, end in ends.items() if rank in (sources[at], targets[at]))
        for rank in range(8)
    ]
    found = seconds(at_once(sources, targets, sizes), 8, PLATFORM, shared_home)
    assert found == pytest.approx(expected, rel=0.01)


def test_rounding_gives_no_message_a_head_start(shared_home):
    def in_turn(ranks):
        for root in range(ranks):
            yield Round(np.full(ranks - 1, root), np.delete(np.arange(ranks), root))

    noisy = replace(PLATFORM, messages=PLATFORM.messages | {"early": curve(1e-9, 0)})
    found = seconds(in_turn, 80, noisy, shared_home, block=1024).max()
    assert found == pytest.approx(80 * (LATENCY + 79 * 1024 * BYTE), rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "distance", "latencies", "flows"),
    [({}, 32, 1, 1), ({"backbone": 2}, 1, 1, 32), ({"node": 4}, 32, 3, 4), ({"node": 4}, 1, 1, 1)],
)
def test_the_shape_of_a_network_holds_beyond_the_calibration(
    shared_home, shape, distance, latencies, flows
):
    swap = at_once(np.arange(64), np.arange(64) ^ distance)
    found = seconds(swap, 64, platform(**shape), shared_home)
    assert found == pytest.approx(latencies * LATENCY + flows * FLOW, rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "sources", "targets", "latencies", "flows"),
    [
        ('"TORUS" topo_parameters="8,4"', [0], [7 + 2 * 8], 3, 1),
        ('"TORUS" topo_parameters="8,4"', [0, 1], [3, 4], 3, 2),
        ('"TORUS" topo_parameters="8,4"', [0, 4], [3, 1], 3, 1),
        ('"FAT_TREE" topo_parameters="2;4,8;1,2;1,1"', [0, 1], [4, 5], 2, 1),
        ('"FAT_TREE" topo_parameters="2;4,8;1,2;1,1"', [0, 1], [4, 10], 2, 2),
    ],
)
def test_messages_meet_on_their_routes(shared_home, shape, sources, targets, latencies, flows):
    topology = topology_in(f'<cluster radical="10-41" topology={shape}/>'.encode())
    routed = replace(PLATFORM, topology=topology)
    found = seconds(at_once(sources, targets), 32, routed, shared_home).max()
    assert found == pytest.approx(latencies * LATENCY + flows * FLOW, rel=1e-3)


def test_ranks_are_placed_as_smpirun_places_them():
    topology = topology_in(b'<cluster radical="0-11" topology="TORUS" topo_parameters="4,3"/>')
    assert topology.placement == (0, 1, 10, 11, *range(2, 10))


@pytest.mark.parametrize(
    "cost",
    [
        lambda p: curve(np.log2(p), np.log2(p)),
        lambda p: curve(1, p - 1),
        lambda p: curve(p - 1, p - 1),
        lambda p: curve(2 * np.log2(p), 2 * (p - 1) / p),
    ],
    ids=["tree", "all at once", "one by one", "halving"],
)
def test_an_algorithm_is_recognised_by_its_times(shared_home, cost):
    measured = platform(Reduce=cost)
    found = Recogniser(measured, shared_home)("Reduce", 128, MEGABYTE)
    assert found.scale == pytest.approx(1, rel=1e-3)
    played = seconds(found.algorithm, 128, measured, shared_home).max()
    assert played == pytest.approx(cost(128).seconds[-1], rel=1e-3)


def test_times_that_fit_no_algorithm_are_left_as_they_are(shared_home):
    measured = platform(Reduce=lambda p: curve(p**3, p**3))
    assert Recogniser(measured, shared_home)("Reduce", 128, MEGABYTE) is None


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("ranks", [2, 7, 12, 16])
def test_each_rank_hears_from_all_that_it_must(name, ranks):
    needed = np.ones((ranks, ranks), bool)
    if name.startswith(("Bcast", "Scatter")):
        needed[:, 1:] = False
    elif name.startswith("Gather") or name == "Reduce":
        needed[1:] = False
    elif name == "Scan":
        needed = np.tril(needed)
    for algorithm in ALGORITHMS[name]:
        heard = np.eye(ranks, dtype=bool)
        for sources, targets, _ in algorithm(ranks):
            np.logical_or.at(heard, targets, heard[sources])
        assert heard[needed].all()
