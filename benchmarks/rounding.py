"""How well rounding is told from a fault: python -m benchmarks.rounding [INJECT_CAMPAIGN]

With no campaign, `digits` against quadruple precision. With one of kind `inject`, how its faults
are judged, each at a size drawn between the last bit and the campaign's `epsilon`.
"""

import argparse
import contextlib
import dataclasses
import math
import random
import subprocess
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import cast

from benchmarks.figures import print_machine, report
from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.engine.prepare import prepare_new
from orchestrator.engine.unstored import UnstoredRun
from orchestrator.kinds.inject.instrumenting import instrumented, switches_of
from orchestrator.kinds.inject.plan import InjectPlan
from orchestrator.model.codec import decode
from orchestrator.model.settings import Settings
from orchestrator.stages.test.baseline import establish
from orchestrator.stages.test.noise import measure_noise
from tests.support.local import LocalRun
from workers.injection.perturbation import Change, variables_for
from workers.process.attempt import local_attempt
from workers.variability.compare import Comparer
from workers.variability.probe import Prober
from workers.variability.rounding.trials import NoiseRequest

KERNELS = Path(__file__).with_name("rounding_kernels.c")
ALL_DIGITS = 53 * math.log10(2)
CAMPAIGN = "{kind: digits, program: {sources: k.c}, tests: {all: '${exe}'}, baseline: gcc}"


def digits_against_quad(folder):
    def printed(*flags):
        subprocess.run(["gcc", KERNELS, *flags, "-lm", "-o", folder / "k"], check=True)
        lines = subprocess.check_output(folder / "k", text=True).splitlines()
        return {line.split()[0]: line.split()[1:] for line in lines}

    local = LocalRun(folder / "project", folder / "home")
    local.write({"k.c": KERNELS.read_text()})
    measured = {each.name: each.digits for each in local(CAMPAIGN).outputs}
    doubles, agreeing = printed(), 0
    for name, halves in printed("-DQUAD", "-lquadmath").items():
        exact = sum(Fraction(float.fromhex(each)) for each in halves)
        error = abs(Fraction(float(doubles[name][1])) / exact - 1)
        right = min(max(-math.log10(error or 1e-99), 0), ALL_DIGITS)
        print(f"{name:26} {measured[name]:5.1f} digits, against {right:4.1f}")
        agreeing += abs(measured[name] - right) <= 1
    report("kernels that agree within one digit", agreeing, at_least=len(measured))


def judged_faults(file):
    prepared = prepare_new(Campaign(file), Settings.from_environment().home)
    plan = cast(InjectPlan, prepared.plan)
    with contextlib.closing(LocalExecutor()) as executor:
        run = UnstoredRun(executor, prepared.workplace)
        (reference,) = establish(run, plan.subject, plan.subject.building(run))
        assert not measure_noise(run, reference).obstacle, reference.noise
        program = instrumented(run, plan.subject, [reference])
    standard = dataclasses.replace(program.standards[0], rules=reference.rules)
    (order,) = (each for each, _ in run.trials.values() if each.function == "rounding.measure")
    others = switches_of([*program.functions, *program.lines])
    draw, counts = random.Random(plan.seed), Counter[tuple[bool, str]]()
    with local_attempt(prepared.workplace) as attempt:
        # Effect and noise are both the norm error of all output, in which the judge has no part.
        comparer = Comparer(standard.baseline, reference.plan.rules, standard.ignored, attempt)
        samples = filter(None, decode(order.description, NoiseRequest).samples)
        errors = (comparer.verdict(each, attempt.artifacts).errors for each in samples)
        noise = max(each.norm for each in errors if each and math.isfinite(each.norm))
        prober = Prober(standard, program.built, program.units, attempt, attempt.artifacts)
        for (fault,) in plan.injections(plan.wanted(program.sites)):
            size = 10 ** draw.uniform(-15, math.log10(plan.epsilon))
            amount = 1 + size if fault.change in (Change.MULTIPLY, Change.DIVIDE) else size
            variables = variables_for([dataclasses.replace(fault, amount=amount)])
            probed = prober.probe([*fault.site.switches, *others], variables, record=False)
            if probed.rounding:
                counts[probed.response.size > 100 * noise, probed.rounding.rounding] += 1
    large = sum(count for (is_large, _), count in counts.items() if is_large)
    report("faults over 100 times the noise", large)
    report("of those, beyond", 100 * counts[True, "beyond"] / max(large, 1), "%", at_least=99)
    for (is_large, rounding), count in sorted(counts.items()):
        report(f"{'large' if is_large else 'small'}, {rounding}", count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path, nargs="?")
    campaign = parser.parse_args().campaign
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        if campaign:
            judged_faults(campaign)
        else:
            digits_against_quad(Path(folder))


if __name__ == "__main__":
    main()
