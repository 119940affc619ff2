"""Runs the commands, campaign files and queries that the docs show, on a small project.

Only timing and the largest searches are cut short.
"""

import io
import re
import shlex
import shutil
import subprocess
import tarfile

import psycopg
import pytest

from orchestrator.model.settings import Settings
from orchestrator.store.database import open_store
from tests.support.browser import serving
from tests.support.command import REPOSITORY, write_files
from tests.support.projects import NEWEST_CLANG

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
BLOCK = re.compile(r"^```(sh|console|yaml|python|sql|c|make)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|/\*) (Makefile|\w+\.(?:c|yaml))(?: \*/)?\n")
"""A block that opens with this is a file for the reader to save."""
TESTED_ELSEWHERE = re.compile(
    r"make |\. \.venv|.*python -m (workers\.\w+\.gpu|benchmarks)|pip install|sweepyard run plugin/"
)
HEAT = {
    "heat.c": r"""
        #include <stdio.h>
        int main(int count, char **words) {
            volatile double flow = 5;
            printf("residual = %g\n%d GFLOP/s\n", flow / 3, count);
            return fclose(fopen("solution.h5", "w"));
        }
    """,
    "Makefile": "heat: heat.c\n",
}
BESIDE_IT = {
    "Makefile": "all: heat server\n",
    "CMakeLists.txt": "project(heat C)\nadd_executable(heat heat.c)\n"
    "enable_testing()\nadd_test(NAME heat COMMAND heat)",
    "solve": '#!/bin/sh\necho "residual = 1e-$1, at 2 GFLOP/s" | tr -d ,',
    "include/empty.h": "",
    "slow.c": '#include <stdio.h>\n#include <unistd.h>\nint main() { usleep(99999), puts("1.5"); }',
    "results/one.json": '{"context": {"date": "2025-01-31"}, '
    '"benchmarks": [{"name": "a", "real_time": 1, "cpu_time": 1, "time_unit": "s"}]}',
    "history.csv": "commit,date,benchmark,seconds\n4f2a91c,2025-01-30,a,1\n",
    "server.c": "int main(void) { return 0; }",
    "tool/main.c": "int main(void) { return 0; }",
    "prepared/one.ll": "define i32 @main() {\n ret i32 0\n}\n",
    "src/k.cu": "__global__ void transpose(float *a) { a[threadIdx.x] = 0; }",
    "build/compile_commands.json": '[{"directory": "..", "file": "src/k.cu", '
    '"command": "nvcc -c src/k.cu"}]',
    "generated/none.ptx": ".version 8.0\n.target sm_90\n.address_size 64\n",
}
MATRIX = b"%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 1\n2 2 4\n"
SWEEP = """
name: heat
kind: sweep
program: {sources: heat.c}
tests: {t: '${exe}'}
baseline: gcc -O0
variants: gcc -O1
"""
AROUND = {
    "own_kernels": "kind: sparse\nvariants: gcc -O1\nkernels: []\nlayouts: compressed\n"
    "matrices: matrices/m.tar.gz\n",
    "toolchains": SWEEP,
    "variants": SWEEP.partition("variants")[0],
    "name": SWEEP.partition("sweep")[2],
}
"""What a fragment needs, by its first key."""
STAND_INS = {
    "clang-19": NEWEST_CLANG,
    "gpu, gpu-paper": "naive",
    "[1, 16]": "[1, 2]",
    "*.bc": "*.ll",
    "repository:": "#",
    "{build: make, executable: solver}": "{sources: slow.c}",
    "100 builds": "4 builds",
    "levels: [-O2, -O3]\n    switches": "levels: -O2\n    switches",
}
"""For what not every machine has, or takes long."""


@pytest.fixture
def project(sweepyard, postgres):
    folder = sweepyard.folder
    sweepyard.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    write_files(folder, HEAT | BESIDE_IT)
    write_files(folder.parent / "src/heat", HEAT)
    shutil.copytree(REPOSITORY / "examples", folder / "examples")
    shutil.copytree(REPOSITORY / "examples/sparse", folder, dirs_exist_ok=True)
    (folder / "matrices").mkdir()
    with tarfile.open(folder / "matrices/m.tar.gz", "w:gz") as archive:
        (member := tarfile.TarInfo("m/m.mtx")).size = len(MATRIX)
        archive.addfile(member, io.BytesIO(MATRIX))
    return sweepyard


def hurried(text):
    if not re.search(r"^kind: (sweep|sparse)", text, re.MULTILINE):
        return text
    return (
        re.sub(r"^timing:.*\n( .*\n)*", "", text, flags=re.MULTILINE) + "\ntiming: {budget: 1ms}\n"
    )


def run_campaign(project, text):
    text = AROUND.get(text.partition(":")[0], "") + text
    for shown, stand_in in STAND_INS.items():
        text = text.replace(shown, stand_in)
    run = project.run(hurried(text))
    assert run["outcomes"].keys().isdisjoint({"failed", "build_failed", "crashed", "abandoned"})


def run_commands(project, text):
    for line in text.replace("\\\n", "").replace(" && ", "\n").splitlines():
        if line.startswith("cd "):
            project.folder /= line.split()[1]
        if line.startswith("cd ") or TESTED_ELSEWHERE.match(line):
            continue
        program, *words = shlex.split(line.partition(" > ")[0].replace("~/", "../"), comments=True)
        words = [word.replace("*.json", "one.json") for word in words]
        words += ["--biggest=1"] if words[0] == "digits" else []
        assert program == "sweepyard", line
        for file in (project.folder / word for word in words if word.endswith(".yaml")):
            if file.exists():
                file.write_text(hurried(file.read_text()))
        if words == ["dashboard"]:
            with serving(project):
                continue
        printed = project(*words).stdout
        if target := line.partition(" > ")[2].split():
            project.write({target[0]: printed})
        yield printed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_what_a_page_shows_runs(project, page, monkeypatch):
    if page.stem == "dashboard":
        project.run(hurried(SWEEP))
    if page.stem in ("README", "tutorial"):
        project.folder = project.folder.with_name("basel")
        tutorial = (REPOSITORY / "docs/tutorial.md").read_text()
        named = ((FILE_NAME.match(text), text) for _, text in BLOCK.findall(tutorial))
        project.write({name[1]: text for name, text in named if name})
    if page.stem == "nightly":
        (laptop := project.folder.parent / "laptop-store").mkdir()
        with open_store(Settings(laptop)):
            pass
    if page.stem == "ci":
        git = "git -c user.name=test -c user.email=test@example.invalid"
        script = f"git init -q && git add . && {git} commit -qm first && git tag origin/main"
        subprocess.run(script, shell=True, check=True, cwd=project.folder)
    top = project.folder
    for language, text in BLOCK.findall(page.read_text()):
        project.folder = project.folder if language == "python" else top
        if name := FILE_NAME.match(text):
            project.write({name[1]: text})
        elif language in ("c", "make"):
            continue
        elif language == "yaml":
            run_campaign(project, text)
        elif language == "sh":
            list(run_commands(project, text))
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                printed = "".join(run_commands(project, command))
                assert [
                    line for line in shown.splitlines() if line.strip(" .") not in printed
                ] == []
        elif language == "sql":
            with psycopg.connect(project.environment["SWEEPYARD_DATABASE_URL"]) as connection:
                assert connection.execute(text).fetchall()
        else:
            for name in ("SWEEPYARD_HOME", "SWEEPYARD_DATABASE_URL"):
                monkeypatch.setenv(name, project.environment[name])
            monkeypatch.chdir(project.folder)
            exec(text, {})


def test_every_link_leads_somewhere():
    for page in [*PAGES, REPOSITORY / "deploy/README.md"]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                anchors = {re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles}
                assert anchor in anchors, (page.name, target, anchor)


def test_every_path_that_contributors_are_sent_to_exists():
    for page in ("docs/architecture.md", "CONTRIBUTING.md"):
        paths = re.findall(
            r"`((?:orchestrator|workers|tests)/[\w/.]+)`", (REPOSITORY / page).read_text()
        )
        assert [p for p in paths if "NAME" not in p and not (REPOSITORY / p).exists()] == []
