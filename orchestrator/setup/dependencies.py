"""What this machine has, what each thing is for, and how to get what it lacks."""

import importlib.util
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchestrator.batch.registry import SCHEDULERS, installed_schedulers
from orchestrator.model.settings import Settings
from orchestrator.setup.starter import installed_toolchains
from orchestrator.store.database import describe, open_store
from orchestrator.store.server import postgres_program
from workers.build.families import Language
from workers.divergence.toolkit import find_tool
from workers.errors import InputError
from workers.llvm.library import library_of
from workers.process.attempt import attempt_here
from workers.process.machine import this_machine
from workers.process.watcher import Protection, Watcher

_EXTRAS = {
    "h5py": ("hdf5", "comparing HDF5 output"),
    "netCDF4": ("netcdf", "comparing NetCDF output"),
    "pyarrow": ("parquet", "export to Parquet"),
    "pandas": ("pandas", "data frames"),
}


@dataclass(frozen=True)
class Item:
    name: str
    enables: str
    found: str | None
    remedy: str = ""
    """Empty if it is found."""


def check_dependencies(settings: Settings) -> Iterator[Item]:
    def item(name: str, enables: str, look: Callable[[], str], remedy: str = "") -> Item:
        try:
            found = look()
        except InputError as error:
            return Item(name, enables, None, remedy or str(error))
        return Item(name, enables, found or None, "" if found else remedy)

    yield item("store", "everything", lambda: _store(settings))
    yield item("C", "everything", lambda: _c(settings), _packages("build-essential", "gcc"))
    yield item(
        "protection",
        "keeping commands from writing to your files by their full paths",
        lambda: _protection(settings),
        "allow user namespaces, or use Linux 5.19 or newer with Landlock",
    )
    yield item("C++", "C++ programs", lambda: _compilers(Language.CXX), _packages("g++", "gxx"))
    yield item(
        "Fortran", "Fortran programs", lambda: _compilers(Language.FORTRAN), _packages("gfortran")
    )
    yield item(
        "LLVM", "inject, pointsto, predict, and blame to the line", _llvm, _packages("clang")
    )
    mpi = _packages("openmpi-bin libopenmpi-dev", "openmpi")
    yield item(
        "MPI", "tests with `ranks`, predict and calibrate", lambda: _on_path("mpicc", "mpirun"), mpi
    )
    simgrid = "apt install libsimgrid-dev"
    yield item("SimGrid", "simulated clusters in predict", lambda: _on_path("smpirun"), simgrid)
    postgres = f"{_packages('postgresql')}; or set SWEEPYARD_DATABASE_URL"
    yield item("Postgres", "a team's store, through `up`", _postgres, postgres)
    yield item(
        "Slurm", "`--site`", lambda: _on_path("sbatch", "srun"), "use a cluster's login node"
    )
    for each in (SCHEDULERS[name] for name in installed_schedulers() if name != "slurm"):
        yield Item(each.title, "`--site`", _on_path(*each.commands))
    yield item(
        "git", "commits in provenance, and `repository`", lambda: _on_path("git"), _packages("git")
    )
    yield item("nvcc", "divergence of CUDA source", lambda: _nvcc(settings), _extra("cuda"))
    gpus = ", ".join(this_machine().gpus)
    yield item("GPU", "trials with `gpus`", lambda: gpus, "use a node with an NVIDIA GPU")
    yield item("CuPy", "pointsto on a GPU", lambda: _module("cupy"), _extra("gpu"))
    for module, (extra, enables) in _EXTRAS.items():
        found = _module(module)
        yield Item(module, enables, found or None, "" if found else _extra(extra))


def _packages(debian: str, conda_forge: str = "") -> str:
    return f"apt install {debian}, or micromamba install {conda_forge or debian}"


def _extra(name: str) -> str:
    return f"install Sweepyard's `{name}` extra"


def _store(settings: Settings) -> str:
    with open_store(settings) as store:
        return describe(store)


def _c(settings: Settings) -> str:
    """Find a C compiler that works, which takes the C library's headers too."""
    with attempt_here(settings.home):
        return _compilers(Language.C) or "cc"


def _protection(settings: Settings) -> str:
    with Watcher(settings.home, protected=[__file__]) as watcher:
        ways = {Protection.MOUNTS: "read-only mounts", Protection.LANDLOCK: "Landlock"}
        return ways.get(watcher.protection, "")


def _nvcc(settings: Settings) -> str:
    with attempt_here(settings.home) as attempt:
        return find_tool("nvcc", attempt)


def _compilers(language: Language) -> str:
    return ", ".join(name for names in installed_toolchains({language}).values() for name in names)


def _llvm() -> str:
    clangs = installed_toolchains({Language.C}).get("clang", [])
    return ", ".join(f"{library_of(name).version} ({name})" for name in clangs)


def _on_path(*names: str) -> str:
    paths = [path for name in names if (path := shutil.which(name))]
    return ", ".join(paths) if len(paths) == len(names) else ""


def _postgres() -> str:
    return postgres_program("initdb") or ""


def _module(name: str) -> str:
    return "installed" if importlib.util.find_spec(name) else ""
