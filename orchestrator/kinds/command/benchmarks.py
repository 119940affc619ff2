"""Turns the records of a benchmark's own file into results, whether it is imported or just run."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from orchestrator.model.result import Direction, Finding, Measurement, Metric, Result
from workers.command import Ending
from workers.history.benchmark_files import Record

USUAL_METRICS = {
    "seconds": Metric("s", Direction.LOWER),
    "cpu_seconds": Metric("s", Direction.LOWER),
    "bytes_per_second": Metric("B/s", Direction.HIGHER),
    "items_per_second": Metric("/s", Direction.HIGHER),
}


def results_of(records: Iterable[Record], node_type: str) -> Iterator[Result]:
    """The records of one benchmark are its repeats."""
    by_name: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_name[record.benchmark].append(record)
    for name, repeats in by_name.items():
        samples: dict[str, list[float]] = defaultdict(list)
        for record in [each for each in repeats if not each.is_mean] or repeats:
            for metric, values in record.samples.items():
                samples[metric] += values
        failures = dict.fromkeys(each.failure for each in repeats if each.failure)
        yield Result(
            parameters={"benchmark": name},
            outcome=Ending.FAILED if failures else Ending.OK,
            metrics={metric: measurement_of(values) for metric, values in samples.items()},
            findings=tuple(map(Finding, failures)),
            node_type=node_type,
        )


def measurement_of(samples: list[float]) -> Measurement:
    if len(samples) == 1:
        return Measurement(samples[0])
    if not all(abs(sample) < math.sqrt(1e308) for sample in samples):
        return Measurement(sum(each / len(samples) for each in samples), samples=tuple(samples))
    from workers.statistics import mean_estimate  # slow to import

    mean = mean_estimate(samples)
    return Measurement(mean.value, (mean.low, mean.high), tuple(samples))
