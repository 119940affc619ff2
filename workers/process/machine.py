"""Facts about this node."""

import functools
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

import archspec.cpu
import psutil

NVIDIA_CARDS = Path("/proc/driver/nvidia/gpus")


@dataclass(frozen=True)
class Machine:
    host: str
    cpu: str
    microarchitecture: str
    cores: int
    memory_bytes: int
    gpus: tuple[str, ...]
    system: str
    node_type: str
    """Nodes of one type run the same native builds, and their timings are comparable.

    It names the processors and then, each after a `+`, the models of GPU.
    """


@functools.cache
def this_machine() -> Machine:
    gpus = tuple(_field(card, "Model") for card in sorted(NVIDIA_CARDS.glob("*/information")))
    cpu = _field(Path("/proc/cpuinfo"), "model name") or platform.machine()
    microarchitecture = archspec.cpu.host().name
    cores = os.cpu_count() or 1
    name = re.sub(r"\(\w+\)", "", f"{microarchitecture} {cpu} x{cores}")
    return Machine(
        host=platform.node(),
        cpu=cpu,
        microarchitecture=microarchitecture,
        cores=cores,
        memory_bytes=psutil.virtual_memory().total,
        gpus=gpus,
        system=platform.platform(),
        node_type="+".join([_hyphenated(name), *sorted(set(map(_hyphenated, gpus)))]),
    )


def without_gpus(node_type: str) -> str:
    """Return the part of a node's type that names its processors."""
    return node_type.partition("+")[0]


@functools.cache
def visible_gpus() -> tuple[str, ...]:
    """Return the GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    count = len(this_machine().gpus)
    named = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return tuple(each for each in named.split(",") if count and each not in ("", "-1"))


def _hyphenated(name: str) -> str:
    return "-".join(re.findall(r"[\w.]+", name.lower()))


def _field(file: Path, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.+)$", file.read_text(), re.MULTILINE)
    return found[1].strip() if found else ""
