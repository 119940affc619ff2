"""Stands in for a built program while a test command is watched: runs it, and notes how.

An MPI launcher and Automake's `test-driver` are noted whole, with whatever they start.
"""

import contextlib
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, TypedDict

from workers.build.copy import READ, WROTE, all_logged, logged
from workers.build.recorder import SETTINGS, Settings
from workers.process.artifacts import Artifacts, file_digest

NOTES = "executions"


class Execution(TypedDict):
    program: str
    digest: str
    arguments: list[str]
    directory: str
    environment: dict[str, str]
    status: int
    stdin: str
    read: dict[str, str]
    """Digests by path, of the files in the tree that it read and had not written."""
    wrote: list[str]


def main(program: str, arguments: list[str]) -> int:
    settings: Settings = json.loads(os.environ[SETTINGS])
    os.environ.pop("SWEEPYARD_TESTED", None)  # what it starts in turn belongs to this test
    notes, root = Path(settings["notes"]), Path(settings["root"])
    own, kept = Path(tempfile.mkdtemp(dir=notes)), Artifacts(notes / "kept")
    began, digest = time.monotonic_ns(), file_digest(Path(program))
    status = _run(program, arguments, own)
    redirected = (Path(os.path.realpath(f"/proc/self/fd/{number}")) for number in (1, 2))
    wrote = {path for path in (*all_logged(own, WROTE), *redirected) if path.is_relative_to(root)}
    read = (path for path in logged(own) if path.is_relative_to(root) and path not in wrote)
    execution = Execution(
        program=program,
        digest=digest,
        arguments=arguments,
        directory=os.getcwd(),
        environment=dict(os.environ),
        status=status,
        stdin=kept.keep_file(own / "stdin") if (own / "stdin").stat().st_size else "",
        read={str(p): kept.keep_file(p) for p in read if p.stat().st_mtime > settings["began"]},
        wrote=sorted(map(str, wrote)),
    )
    (notes / NOTES / f"{began:020}-{os.getpid()}.json").write_text(json.dumps(execution))
    return status if status >= 0 else 128 - status


def _run(program: str, arguments: list[str], own: Path) -> int:
    """Run it, and leave what it read, wrote and was given as input in the folder `own`."""
    logs = {"SWEEPYARD_READ": str(own / READ), "SWEEPYARD_WROTE": str(own / WROTE)}
    (own / "stdin").touch()
    kind = os.fstat(0).st_mode
    if stat.S_ISREG(kind):
        shutil.copyfile("/proc/self/fd/0", own / "stdin")
    process = subprocess.Popen(
        arguments,
        executable=program,
        stdin=subprocess.PIPE if stat.S_ISFIFO(kind) else None,
        env=os.environ | logs,
        close_fds=False,
        bufsize=0,
    )
    if process.stdin:
        threading.Thread(target=_tee, args=(process.stdin, own / "stdin"), daemon=True).start()
    return process.wait()


def _tee(pipe: IO[bytes], copy: Path) -> None:
    with contextlib.suppress(BrokenPipeError), pipe, copy.open("wb", buffering=0) as file:
        while block := os.read(0, 4096):
            file.write(block)
            pipe.write(block)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
