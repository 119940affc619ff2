"""Keeps a program that is run unasked from changing anything outside its own folder."""

import re
from pathlib import Path

from workers.errors import InputError
from workers.prediction.code.flow import mentioned_by
from workers.prediction.code.model import Code
from workers.process.attempt import Attempt

_CHANGES_FILES = re.compile(
    r"(f|fre|p)?open(at)?(64)?|creat(64)?|remove|rename(at)?|unlink(at)?|(mk|rm|ch)dir|truncate(64)?"
    r"|(sym)?link|chmod|system|exec\w+|MPI_File_\w+|.*(filebuf|fstream|filesystem).*"
    r"|_FortranA(ioBeginOpen.*|ExecuteCommandLine)"
)
_OF_THE_KERNEL = re.compile(r"/(dev|proc|sys)(/|$)|/$")


def paths_to_protect(code: Code | None, attempt: Attempt) -> list[str]:
    """List all that holds files. Refuse a program that might write there, if nothing stops it."""
    # A read-only mount leaves the mounts under it as they are.
    lines = Path("/proc/self/mounts").read_text("unicode_escape").splitlines()
    mounts = (re.sub(r"^\S+ | \S+ \S+ \d+ \d+$", "", each) for each in lines)
    tops = (str(each) for each in Path("/").iterdir() if not each.is_symlink())
    paths = sorted(each for each in {*tops, *mounts} if not _OF_THE_KERNEL.match(each))
    if attempt.can_protect(paths):
        return paths
    starts = (code.main, *code.constructors) if code else ()
    used = (each.key.name for start in starts for each in mentioned_by(start))
    if not code or any(map(_CHANGES_FILES.fullmatch, used)):
        raise InputError("this kernel cannot keep it to its folder, so only --confirm runs it")
    return []
