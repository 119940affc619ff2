import shutil
import subprocess

import pytest

from orchestrator.batch.registry import SCHEDULERS
from orchestrator.batch.site import read_site
from tests.support.command import PROGRAM, REPOSITORY

DEPLOY = REPOSITORY / "deploy"


def test_there_is_a_valid_site_file_for_each_scheduler(tmp_path):
    sites = [read_site(str(file), tmp_path) for file in DEPLOY.glob("sites/*")]
    assert {site.scheduler for site in sites} == SCHEDULERS.keys()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / file.name for file in DEPLOY.glob("systemd/*")]
    for unit in units:
        text = (DEPLOY / "systemd" / unit.name).read_text()
        unit.write_text(text.replace("%h/sweepyard/.venv/bin/sweepyard", PROGRAM))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    ours = [line for line in done.stderr.splitlines() if "sweepyard" in line]
    assert (done.returncode, ours) == (0, [])
