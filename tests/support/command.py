"""Drives the real `sweepyard` command over a small project."""

import json
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support.warm import run_warm

PATIENCE = 600
PROGRAM = str(Path(sys.executable).with_name("sweepyard"))
REPOSITORY = Path(__file__).parents[2]


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"))
        if path.read_text().startswith("#!"):
            path.chmod(0o755)


class Sweepyard:
    def __init__(self, folder, environment, warm=False, program=PROGRAM):
        self.program = program
        self.warm = warm
        self.prefix = ()
        self.folder = folder
        self.environment = environment
        self.home = Path(environment["SWEEPYARD_HOME"])

    def write(self, files):
        write_files(self.folder, files)

    def start(self, *arguments, prefix=()):
        return subprocess.Popen(
            [*self.prefix, *prefix, self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A suite that is run in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __call__(self, *arguments, status=0, prefix=()):
        words = list(map(str, arguments))
        if self.warm:
            ended, stdout, stderr = run_warm(words, self.folder, self.environment, PATIENCE)
        else:
            process = self.start(*words, prefix=prefix)
            try:
                stdout, stderr = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
            ended = process.returncode
        assert status in (ended, None), stdout + stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, ended, stdout, stderr)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def run(self, campaign, *options, status=0):
        self.write({"campaign.yaml": campaign})
        return self.json("run", "campaign.yaml", *options, status=status)

    def results(self, run="last"):
        return [json.loads(line) for line in self("export", run).stdout.splitlines()]
