"""On a GPU: tests the analysis's claims, checks the rewritten kernels, and times them."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from workers.divergence import toolkit
from workers.divergence.allocator.compare import (
    PTXAS,
    SHARED_SPILLING,
    Comparison,
    checked_cap,
)
from workers.divergence.allocator.machine import RefusedError
from workers.divergence.allocator.rewrite import Allocator, Policy
from workers.divergence.analysis.solve import analyse
from workers.divergence.checking.generator import generate
from workers.divergence.checking.launch import CannotRunError, Launch
from workers.divergence.gpu.device import Device, Emulator, Gpu
from workers.divergence.gpu.launches import LaunchEntry, read_launches
from workers.divergence.gpu.probes import probe
from workers.divergence.gpu.versions import IncomparableError, VersionResult, run_versions
from workers.divergence.ptx.reader import read
from workers.divergence.ptx.syntax import Function, Module, architecture_of
from workers.divergence.selection import one_kernel
from workers.errors import InputError
from workers.process.attempt import Attempt, attempt_here

_RATIOS = (
    (Policy.PAPER, Policy.LOCAL),
    (Policy.DEMOTE, Policy.LOCAL),
    (Policy.PAPER, PTXAS),
    (Policy.DEMOTE, PTXAS),
    (Policy.DEMOTE, SHARED_SPILLING),
)


class GpuCheck:
    def __init__(self, device: Device, attempt: Attempt) -> None:
        self._device = device
        self._attempt = attempt
        self._modules: dict[tuple[Path, str], Module] = {}
        self.claims = self.versions = self.faults = 0
        self.speedups: list[dict[str, float]] = []
        """For each timed kernel, its versions' speed-ups over the original."""

    def generated(self, seed: int) -> None:
        made = generate(seed)
        # Newer GPUs take this PTX as it is, and its version is too old to name them.
        architecture = min(architecture_of(self._device.target), 90)
        module = read(made.text.replace("sm_90", f"sm_{architecture}"))
        kernel = module.kernels[0]
        allocator = Allocator(module, kernel, made.launch.block)
        versions = {"original": kernel, "paper": allocator.rewrite(0, Policy.PAPER).kernel}
        self._check(f"generated kernel {seed}", module, versions, made.launch, is_real=False)

    def real(self, entry: LaunchEntry, cap: int) -> None:
        key = (entry.folder / entry.file, entry.flags)
        if key not in self._modules:
            flags, target = toolkit.split_flags(entry.flags), self._device.target
            folder = entry.folder.resolve()
            self._modules[key] = toolkit.load(
                Path(entry.file), target, flags, folder, self._attempt
            )
        module = self._modules[key]
        kernel = one_kernel(module, entry.kernel, entry.place)
        try:
            comparison = Comparison(
                module, kernel, entry.block, entry.shared, self._device.target, self._attempt
            )
        except RefusedError as error:
            raise InputError(f"{entry.kernel}: {error}", "", entry.place) from None
        ours = comparison.some_methods([Policy.LOCAL, Policy.PAPER, Policy.DEMOTE], cap)
        rival = comparison.shared_spilling(ours.versions[0].cap)
        for remark in ours.remarks:
            print(f"{entry.kernel}: {remark}")
        candidates = filter(None, (comparison.original, *ours.versions, rival))
        versions = {each.method: each.kernel for each in candidates}
        self._check(entry.kernel, module, versions, entry.launch(kernel), is_real=True)

    def _check(
        self,
        name: str,
        module: Module,
        versions: dict[str, Function],
        launch: Launch,
        is_real: bool,
    ) -> None:
        """Time a real kernel. A generated one is made to be compared, so it must be comparable."""
        faults: list[str] = []
        results: list[VersionResult] = []
        try:
            analysis = analyse(module, versions["original"], launch.block)
            tested, false = probe(module, analysis, launch, self._device)
            self.claims += tested
            faults += [f"false claim at {claim}" for claim in false]
            results = run_versions(
                module, list(versions.values()), launch, self._device, is_timed=is_real
            )
        except IncomparableError as reason:
            if is_real:
                print(f"{name}: not compared: {reason}")
            else:
                faults.append(str(reason))
        except (CannotRunError, RefusedError) as error:
            # A fault spoils the GPU's context, so nothing after it could be trusted.
            raise InputError(f"{name} cannot be run: {error}", "check its launch") from None
        by_method = dict(zip(versions, results, strict=False))
        self.versions += max(0, len(by_method) - 1)
        faults += [
            f"{m} changes the output" for m, result in by_method.items() if not result.is_right
        ]
        for fault in faults:
            print(f"{name}: {fault}")
        self.faults += len(faults)
        speedups = {
            method: result.speedup.value for method, result in by_method.items() if result.speedup
        }
        if speedups and not faults:
            self.speedups.append(speedups)
            print(f"{name}:", ", ".join(f"{m} {ratio:.3f}x" for m, ratio in speedups.items()))

    def summarise(self) -> None:
        counts = f"{self.claims} claims and {self.versions} versions"
        print(f"{counts} were checked on {self._device.name}: {self.faults} faults")
        for ours, other in _RATIOS:
            ratios = [s[ours] / s[other] for s in self.speedups if ours in s and other in s]
            if ratios:
                mean = statistics.geometric_mean(ratios)
                print(f"{ours} over {other}: {mean:.3f}x, geometric mean of {len(ratios)} kernels")


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m workers.divergence.gpu", description=__doc__)
    parser.add_argument("launches", nargs="*", type=Path, help="launch files")
    parser.add_argument("--registers", type=int, default=32, help="the cap (default: 32)")
    parser.add_argument("--generated", type=int, default=100, help="random kernels (default: 100)")
    parser.add_argument("--emulate", action="store_true", help="use the interpreter; time nothing")
    options = parser.parse_args(words)
    try:
        cap = checked_cap(options.registers)
        entries = [entry for file in options.launches for entry in read_launches(file)]
        with tempfile.TemporaryDirectory() as home, attempt_here(Path(home)) as attempt:
            target = toolkit.DEFAULT_ARCHITECTURE
            check = GpuCheck(
                Emulator(target, attempt) if options.emulate else Gpu(attempt), attempt
            )
            for entry in entries:
                check.real(entry, cap)
            for seed in range(options.generated):
                check.generated(seed)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    check.summarise()
    return 1 if check.faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
