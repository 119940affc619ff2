"""Writes the files that options name: whole or not at all, and with one message if that fails."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from workers.errors import InputError
from workers.process.files import published


@contextmanager
def writing(file: Path) -> Iterator[BinaryIO]:
    """Open a file to replace whole. A device or pipe, such as /dev/stdout, is written to."""

    is_stream = os.path.exists(file) and not file.is_file()
    try:
        with (
            nullcontext(file) if is_stream else published(file.resolve()) as draft,
            draft.open("wb") as stream,
        ):
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}", "check the path") from None


def write_text(file: Path, text: str) -> None:
    with writing(file) as stream:
        stream.write(text.encode())


def check_output(output: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a name that cannot be written or that is likely an input's."""
    if output.exists() and not (output.is_file() or output.is_dir()):
        return
    if any(output.exists() and each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"{output} is the input", "write to another file")
    if output.is_dir() or output.suffix.lower() not in suffixes:
        remedy = f"give a file name that ends in {' or '.join(suffixes)}"
        raise InputError(f"{output} is no name for this output", remedy)
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"cannot write in {output.parent}", "check that the folder is there")
