"""Fits Extra-P's models to times by rank count or size, under each of several settings.

prediction.py runs this with a Python that has Extra-P, and talks to it in JSON.
"""

import itertools
import json
import sys
import warnings

from extrap.entities.coordinate import Coordinate
from extrap.entities.measurement import Measurement
from extrap.modelers.single_parameter.basic import SingleParameterModeler
from extrap.modelers.single_parameter.refining import RefiningModeler


def modelers():
    for negative, logarithms, validated in itertools.product([False, True], repeat=3):
        modeler = SingleParameterModeler()
        modeler.allow_log_terms, modeler.use_crossvalidation = logarithms, validated
        modeler.allow_negative_exponents = negative
        yield modeler
    yield RefiningModeler()


def fits(times, ranks):
    """On all the counts, and on the powers of two alone, as its manual advises."""
    points = {int(count): seconds for count, seconds in times.items()}
    for counts in (sorted(points), sorted(p for p in points if p & (p - 1) == 0)):
        counts = counts if len(counts) > 4 else sorted(points)
        measured = [Measurement(Coordinate(p), None, None, [points[p]]) for p in counts]
        for modeler in modelers():
            function = modeler.model([measured])[0].hypothesis.function
            yield {each: float(function.evaluate(float(each))) for each in ranks}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    question = json.load(sys.stdin)
    training = question["training"].items()
    print(json.dumps({name: list(fits(times, question["ranks"])) for name, times in training}))
