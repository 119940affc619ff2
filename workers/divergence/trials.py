"""The trial of kind `divergence`: compile one file, and report on each of its kernels."""

from dataclasses import dataclass
from pathlib import Path

from workers.divergence import toolkit
from workers.divergence.analysis.threads import Shape
from workers.divergence.analysis.transfer import Mode
from workers.divergence.report.kernel import Reporter
from workers.divergence.report.model import KernelReport
from workers.divergence.selection import is_called
from workers.errors import InputError
from workers.process.attempt import Attempt
from workers.process.snapshot import lay_out, load_snapshot
from workers.registry import trial_function


@dataclass(frozen=True)
class InspectionSettings:
    snapshot: str
    directory: str
    """What stands for the campaign's folder, from the snapshot's root."""
    architecture: str
    flags: tuple[str, ...]
    mode: Mode
    block: Shape | None
    blocks: dict[str, Shape]
    """By kernel."""


@dataclass(frozen=True)
class Inspection:
    file: str
    settings: InspectionSettings


@dataclass(frozen=True)
class Inspected:
    kernels: list[KernelReport]
    named: list[str]
    """The keys of `blocks` that fit a kernel."""
    complaint: str = ""


@trial_function("divergence.inspect", revision=2)
def inspect(inspection: Inspection, attempt: Attempt) -> Inspected:
    settings = inspection.settings
    root = attempt.fresh_folder("sources")
    lay_out(load_snapshot(settings.snapshot, attempt.artifacts), root, attempt.artifacts)
    folder = root / settings.directory
    folder.mkdir(parents=True, exist_ok=True)
    reports, named = [], set()
    try:
        file = Path(inspection.file)
        module = toolkit.load(file, settings.architecture, settings.flags, folder, attempt)
        reporter = Reporter(module, settings.mode, str(folder), str(root))
        for kernel in module.kernels:
            names = sorted((n for n in settings.blocks if is_called(kernel, n)), key=len)
            named.update(names)
            shape = settings.blocks[names[-1]] if names else settings.block
            reports.append(reporter.report(kernel, shape))
    except InputError as error:
        return Inspected([], [], str(error).replace(f"{folder}/", ""))
    return Inspected(reports, sorted(named))
