"""A site file: how to ask one cluster for nodes."""

import os
import re
from pathlib import Path

from pydantic import field_validator

from orchestrator.batch.registry import SCHEDULERS, installed_schedulers
from orchestrator.campaign.fields import Count, Duration, Many, Section, Size, mistake, suggest
from orchestrator.campaign.inputs import checked_template
from orchestrator.campaign.keyed import KeyedFile
from orchestrator.model.site import ClusterSite
from workers.errors import InputError
from workers.process import template

MAX_JOBS = 100
_SPELLINGS = {"sge": "gridengine", "uge": "gridengine", "pbspro": "pbs", "openpbs": "pbs"}


class SiteSection(Section):
    scheduler: str = ""
    time: Duration
    nodes: Count | None = None
    jobs: Count = 1
    hosts: Many[str] = []
    cores: Count | None = None
    gpus: Count | None = None
    partition: str = ""
    account: str = ""
    parallel_environment: str = ""
    node_hours: Size | None = None
    setup: Many[str] = []
    launcher: str = ""
    launcher_options: Many[str] = []
    options: Many[str] = []

    @field_validator("scheduler")
    @classmethod
    def _known(cls, text: str) -> str:
        name = re.sub(r"[\s_-]", "", text.lower())
        if (name := _SPELLINGS.get(name, name)) not in ("", *SCHEDULERS):
            raise mistake(f"`{text}` is not a scheduler", suggest(name, SCHEDULERS))
        return name

    @field_validator("jobs")
    @classmethod
    def _few(cls, jobs: int) -> int:
        if jobs > MAX_JOBS:
            raise mistake(
                f"{jobs} jobs are too many", f"ask for at most {MAX_JOBS}, with more nodes"
            )
        return jobs

    @field_validator("hosts")
    @classmethod
    def _names(cls, lines: list[str]) -> list[str]:
        hosts = " ".join(lines).replace(",", " ").split()
        for host in hosts:
            if not re.fullmatch(r"\w[\w.-]*", host, re.ASCII):
                remedy = "give each name alone; a user or a port goes in ~/.ssh/config"
                raise mistake(f"`{host}` is not a host's name", remedy)
            if hosts.count(host) > 1:
                raise mistake(f"`{host}` is repeated", "name it once")
        return hosts

    @field_validator("time", mode="before")
    @classmethod
    def _as_slurm_writes_it(cls, text: object) -> object:
        if re.fullmatch(r"\s*[\d.]+\s*", str(text)):
            raise mistake(f"`{text}` could be seconds or minutes", f"write {text}m, or 1:30:00")
        if days := re.fullmatch(r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?", str(text)):
            return "{}d {}h {}m {}s".format(*days.groups("0"))
        return text


def read_site(name: str, home: Path) -> ClusterSite:
    """Read a site file, given by its path or by its name in the home folder's `sites`."""
    known = {path.stem: path for path in sorted((home / "sites").glob("*.y*ml"))}
    if name not in known and not os.path.isfile(name):
        remedy = suggest(name, known) if known else f"write {home / 'sites' / name}.yaml"
        raise InputError(f"there is no site `{name}`", remedy)
    file = KeyedFile(known.get(name, Path(name)))
    section = file.validate(SiteSection)
    with file.at("launcher"):
        if (
            section.launcher
            and checked_template(section.launcher, ["ranks", "nodes", "hosts"]).script
        ):
            raise InputError("the launcher is not a plain command", "put it in a script")
    scheduler = _scheduler(section, file)
    site = ClusterSite(
        name=file.file.stem,
        nodes=section.nodes or len(section.hosts) or 1,
        seconds=section.time,
        node_hours=section.node_hours,
        partition=section.partition,
        account=section.account,
        cores=section.cores,
        gpus=section.gpus,
        setup=tuple(section.setup),
        launcher=section.launcher,
        options=_options(file, "options", section.options, SCHEDULERS[scheduler].reserved_options),
        scheduler=scheduler,
        jobs=section.jobs,
        hosts=tuple(section.hosts),
        parallel_environment=section.parallel_environment,
        launcher_options=_options(file, "launcher_options", section.launcher_options, r".*\$\{.*"),
    )
    try:
        SCHEDULERS[scheduler].check_site(site)
    except InputError as error:
        raise InputError(error.problem, error.remedy, file.place(error.place)) from None
    return site


def _scheduler(section: SiteSection, file: KeyedFile) -> str:
    name = section.scheduler or ("ssh" if section.hosts else [*installed_schedulers(), "slurm"][0])
    for key, owner in (("hosts", "ssh"), ("parallel_environment", "gridengine")):
        if getattr(section, key) and name != owner:
            remedy = f"write `scheduler: {owner}`, or leave it out"
            raise InputError(f"`{key}` means nothing to {name}", remedy, file.place(key))
    return name


def _options(file: KeyedFile, key: str, lines: list[str], reserved: str) -> tuple[str, ...]:
    options: list[str] = []
    for index, line in enumerate(lines):
        with file.at(key, index):
            words = template.split(line)
            # `[-l, mem=4G]` is one option in two items.
            is_value = options and re.fullmatch(r"-[A-Za-z]+", options[-1])
            if not (line.lstrip().startswith("-") or is_value):
                raise InputError(f"`{line}` is not an option", "write it like --qos=nightly")
            for word in filter(re.compile(reserved).fullmatch, words):
                remedy = "use the site's own keys, such as `time` and `nodes`, or leave it out"
                raise InputError(f"`{word}` is Sweepyard's to set", remedy)
        options += words
    return tuple(options)
