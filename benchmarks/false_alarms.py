"""How often change points are right: python -m benchmarks.false_alarms [--otava]

The histories are simulated. Each has 1,000 series, two months to learn from, and then the nights
that count. With --otava, Apache Otava (which must be installed) sees a sample of the same ones.
"""

import functools
import sys
from dataclasses import dataclass

import numpy as np

from benchmarks.figures import print_machine, report
from workers.history.steps import LONGEST, NIGHTS_READ, find_steps

SERIES, MONTHS = 1000, 12
LEARNING, DEVIATION, STEP = 60, 0.01, 4


def correlated(random, series, nights, low, high):
    """Logarithms, with correlations between these, and each series' standard deviation."""
    correlation = random.uniform(low, high, series)
    noise = random.normal(0, 1, (series, nights))
    for night in range(1, nights):
        fresh = np.sqrt(1 - correlation**2) * noise[:, night]
        noise[:, night] = correlation * noise[:, night - 1] + fresh
    return DEVIATION * noise, np.full(series, DEVIATION)


def rough(random, series, nights):
    scale = np.exp(random.uniform(np.log(0.7), np.log(5), (series, 1)))
    logarithms = correlated(random, series, nights, 0, 0.6)[0] * scale
    logarithms += (random.random((series, nights)) < 0.01) * random.uniform(
        0.1, 0.5, (series, nights)
    )
    logarithms += random.normal(0, 0.0003, (series, 1)) * np.arange(nights)  # 1% a month
    logarithms += (random.random(nights) < 0.05) * random.uniform(0.03, 0.15, nights)
    flips = np.cumsum(random.random((series // 20, nights)) < 0.2, axis=1)
    logarithms[: series // 20] += flips % 2 * 10 * DEVIATION * scale[: series // 20]
    return logarithms, DEVIATION * scale[:, 0]


HISTORIES = {
    **{
        f"correlation {each}": functools.partial(correlated, low=each, high=each)
        for each in (0, 0.3, 0.6)
    },
    "correlations of 0 to 0.6": functools.partial(correlated, low=0, high=0.6),
    "rough": rough,
}


def by_steps(values, learning=LEARNING):
    """The alarms for slowdowns and speed-ups alike: a series, a night, and the step's first."""
    starts, alarms = np.zeros(len(values), int), set()
    for night in range(learning, values.shape[1]):
        first = max(night + 1 - NIGHTS_READ, 0)
        for step in find_steps(values[:, first : night + 1], starts - first):
            if step.sure:
                starts[step.series] = first + step.first
                alarms.add((step.series, night, first + step.first))
    return alarms


def by_otava(values, learning=LEARNING):
    """With its defaults, each night. A change point within a week of a known one is no news."""
    from otava.analysis import compute_change_points
    from otava.series import AnalysisOptions

    options, alarms = AnalysisOptions(), set()
    for series, history in enumerate(values):
        known = []
        for night in range(learning - 1, len(history)):
            first = max(night + 1 - NIGHTS_READ, 0)
            points, _ = compute_change_points(
                history[first : night + 1].tolist(),
                options.window_len,
                options.max_pvalue,
                options.min_magnitude,
            )
            for at in (first + each.index for each in points):
                if all(abs(at - other) > 7 for other in known):
                    known.append(at)
                    alarms |= {(series, night, at)} if night >= learning else set()
    return alarms


@dataclass(frozen=True)
class Rates:
    false_alarms_a_month: float
    """Among 1,000 series."""
    found: float
    median_nights: float


def rates(detector, simulate, months, series=SERIES, seed=0):
    random, nights = np.random.default_rng(seed), LEARNING + 30 * months
    false_alarms = len(detector(np.exp(simulate(random, series, nights)[0])))
    logarithms, deviations = simulate(random, series, LEARNING + 45 + LONGEST)
    planted = {int(each): random.integers(LEARNING, LEARNING + 45) for each in range(1, series, 5)}
    for each, night in planted.items():
        logarithms[each, night:] += STEP * deviations[each]
    delays = {}
    for each, night, _ in sorted(detector(np.exp(logarithms))):
        if 0 <= night - planted.get(each, np.inf) < LONGEST:
            delays.setdefault(each, night - planted[each] + 1)
    return Rates(
        false_alarms / months * 1000 / series,
        len(delays) / len(planted),
        float(np.median(list(delays.values()))),
    )


def main():
    print_machine()
    for name, simulate in HISTORIES.items():
        found = rates(by_steps, simulate, MONTHS, SERIES, seed=1)
        is_judged = simulate is not rough
        report(
            f"{name}: false alarms a month", found.false_alarms_a_month, at_most=is_judged or None
        )
        report(f"{name}: steps found", 100 * found.found, "%", at_least=95 * is_judged or None)
        report(f"{name}: nights to find one", found.median_nights)
        if "--otava" in sys.argv:
            print(f"{name}, Otava:", rates(by_otava, simulate, months=1, series=100, seed=1))


if __name__ == "__main__":
    main()
