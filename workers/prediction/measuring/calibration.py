"""The trials that measure a platform."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from workers.build.families import Language
from workers.errors import InputError
from workers.prediction.measuring.building import installed, own_build
from workers.prediction.measuring.target import Target, complaint, in_this_home, launch
from workers.prediction.timing.platform import FORMAT, Curve, Network, Platform, Processor
from workers.prediction.timing.topology import topology_in
from workers.process.artifacts import Artifacts
from workers.process.attempt import Attempt
from workers.process.conditions import Bench, Conditions
from workers.process.machine import this_machine
from workers.registry import trial_function

TIMEOUT = 3600.0


class Part(StrEnum):
    MESSAGES = "messages"
    NETWORK = "network"
    PROCESSOR = "processor"


@dataclass(frozen=True)
class Survey:
    target: Target
    part: Part
    ranks: int
    quick: bool = False
    collectives: tuple[str, ...] | None = None
    """The collectives to measure. None stands for all."""


@dataclass(frozen=True)
class Surveyed:
    curves: dict[str, Curve] = field(default_factory=dict)
    launch: float = 0
    failure: str = ""
    conditions: Conditions | None = None
    cpu: str = ""


@trial_function("predict.survey")
def survey(request: Survey, attempt: Attempt) -> Surveyed:
    target = in_this_home(request.target, attempt)
    quick, is_local = request.quick, request.part is Part.PROCESSOR
    try:
        build = own_build("processor.c" if is_local else "network.c", target, attempt, not is_local)
        program, environment = installed(build, attempt)
    except InputError as error:
        return Surveyed(failure=str(error))
    bench = Bench(1 if target.cluster and not is_local else request.ranks, attempt)
    patience, seconds = str(0.0005 if quick else 0.02), 0.0
    if is_local:
        largest = 1 << (21 if quick else 27 if request.ranks <= 16 else 25)
        command = [program, str(request.ranks), str(largest), patience]
        ran = attempt.run(command, timeout=TIMEOUT, environment=environment)
    else:
        wanted = [] if request.collectives is None else [f",{','.join(request.collectives)},"]
        command = [
            program,
            request.part,
            str(1 << (17 if quick else 22)),
            "0" if target.cluster else patience,
        ]
        ran = launch(target, request.ranks, [*command, *wanted], environment, TIMEOUT, attempt)
        if request.part is Part.MESSAGES and not target.cluster:
            seconds = launch(
                target, request.ranks, [program], environment, TIMEOUT, attempt
            ).exit.seconds
    if not ran.exit.ok:
        return Surveyed(
            failure=f"the {request.part} benchmark on {request.ranks} ranks: {complaint(ran)}"
        )
    return Surveyed(
        _curves(ran.text), seconds, conditions=bench.conditions(), cpu=this_machine().cpu
    )


def _curves(text: str) -> dict[str, Curve]:
    points = defaultdict(list)
    for name, size, seconds in (
        line.split(",") for line in text.splitlines() if line.count(",") == 2
    ):
        points[name].append((int(size), float(seconds)))
    return {name: Curve(*zip(*sorted(each), strict=True)) for name, each in points.items()}


def platform_from(
    target: Target, surveys: Sequence[tuple[Survey, Surveyed]], artifacts: Artifacts
) -> Platform:
    messages, launching, library, networks, processors = {}, 0.0, "", [], []
    for request, found in sorted(surveys, key=lambda each: each[0].ranks):
        names = [name for name in found.curves if name.startswith("library ")]
        library = next((" ".join(name.split()[1:]) for name in names), library)
        curves = {name: curve for name, curve in found.curves.items() if name not in names}
        if request.part is Part.MESSAGES:
            messages, launching = curves, found.launch
        elif request.part is Part.NETWORK:
            networks.append(Network(request.ranks, curves))
        else:
            operations = {name: c.seconds[0] for name, c in curves.items() if c.sizes == (0,)}
            memory = {name: curve for name, curve in curves.items() if name not in operations}
            processors.append(Processor(request.ranks, operations, memory))
    eager = messages.pop("eager").sizes[0] if messages else 0
    is_placed = target.cluster and not any("hostfile" in each for each in target.options)
    return Platform(
        name=target.name,
        simulated=bool(target.cluster),
        library=library,
        compiler=" ".join([target.toolchain.compiler(Language.C).version, *target.flags.added]),
        launch=launching,
        messages=messages,
        eager=eager,
        networks=tuple(networks),
        processors=tuple(processors),
        format=FORMAT,
        cpu=next((e.cpu for asked, e in surveys if asked.part is Part.PROCESSOR), ""),
        topology=topology_in(artifacts.read(target.cluster)) if is_placed else None,
    )
