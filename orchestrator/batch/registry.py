"""The schedulers that are known, and which of them is at hand."""

from pathlib import Path

from orchestrator.batch.flux import Flux
from orchestrator.batch.gridengine import GridEngine
from orchestrator.batch.lsf import Lsf
from orchestrator.batch.pbs import Pbs
from orchestrator.batch.scheduler import Scheduler
from orchestrator.batch.slurm import Slurm
from orchestrator.batch.ssh import Ssh
from orchestrator.model.site import ClusterSite

SCHEDULERS: dict[str, type[Scheduler]] = {
    "slurm": Slurm,
    "flux": Flux,
    "lsf": Lsf,
    "pbs": Pbs,
    "gridengine": GridEngine,
    "ssh": Ssh,
}


def installed_schedulers() -> list[str]:
    """List those on PATH. Slurm is first, since it often comes with stand-ins for `qsub`."""
    return [name for name, each in SCHEDULERS.items() if each is not Ssh and each.is_installed()]


def scheduler_of(site: ClusterSite | None, home: Path) -> Scheduler:
    """The jobs of 0.1.0 do not say which site they were for."""
    return SCHEDULERS[site.scheduler](home, site) if site else Slurm(home)


def enclosing_allocation(home: Path) -> Scheduler | None:
    """Find an allocation that the user has made. Flux may be running inside another's."""
    schedulers = (SCHEDULERS[name](home) for name in ("flux", *SCHEDULERS))
    return next((each for each in schedulers if each.this_job()), None)
