import subprocess
import sys
import zipfile

from tests.support.command import REPOSITORY

SHIPPED = {
    "orchestrator": "orchestrator",
    "workers": "workers",
    "sweepyard": "sweepyard",
    "migrations": "orchestrator/store/migrations",
    "examples": "orchestrator/examples",
}


def test_a_wheel_built_from_the_source_archive_holds_every_file(tmp_path):
    def build(target, folder):
        command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    build("sdist", REPOSITORY)
    subprocess.run(["tar", "xf", *tmp_path.glob("*.tar.gz")], cwd=tmp_path, check=True)
    build("wheel", next(tmp_path.glob("*/pyproject.toml")).parent)
    held = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    wanted = {
        f"{place}/{file.relative_to(REPOSITORY / folder)}"
        for folder, place in SHIPPED.items()
        for file in (REPOSITORY / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert wanted - held == set()
    assert {name.rpartition("/")[2] for name in held - wanted} >= {"LICENSE", "NOTICE"}
