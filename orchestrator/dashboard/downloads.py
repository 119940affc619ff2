"""What is served as a file: artifacts, assets and CSV."""

import codecs
import re
import tempfile
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import IO

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse

from orchestrator.dashboard import assets
from orchestrator.model.terminal import printable
from orchestrator.reporting.formats import Export, write_csv
from orchestrator.store.queries import MissingError
from workers.process.artifacts import Artifacts, digest_of

CHUNK_BYTES = 2**16


def artifact(artifacts: Artifacts, request: Request) -> Response:
    """Show text, and have anything else saved. A log loses its colour codes."""
    digest = request.path_params["digest"]
    if not (re.fullmatch("[0-9a-f]{64}", digest) and digest in artifacts):
        raise MissingError(f"there is no artifact `{digest}`", "`gc` may have freed it")
    path = artifacts.path(digest)
    if request.query_params.get("as") == "log":
        return StreamingResponse(_printable_lines(path), media_type="text/plain")
    if _is_text(path):
        return FileResponse(path, media_type="text/plain")
    name = PurePosixPath(request.query_params.get("name", "")).name or digest
    return FileResponse(path, media_type="application/octet-stream", filename=name)


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(CHUNK_BYTES)
    text = codecs.decode(start, errors="replace")
    return "\0" not in text and text.count("\N{REPLACEMENT CHARACTER}") <= len(text) / 20


def _printable_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        while lines := file.readlines(CHUNK_BYTES):
            yield printable("".join(lines))


def asset(home: Path, request: Request) -> Response:
    if (name := request.path_params["name"]) not in assets.TYPES:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    text = assets.asset(name, home)
    headers = {"ETag": f'"{digest_of(text)[:16]}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Response(text, headers=headers, media_type=assets.TYPES[name])


def as_csv(rows: Export) -> Response:
    """Write the CSV whole before sending it, so that a fault is no short file."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    write_csv(rows, file)
    file.seek(0)
    saved_as = {"Content-Disposition": f'attachment; filename="{rows.run.id}.csv"'}
    return StreamingResponse(_chunks(file), headers=saved_as, media_type="text/csv")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")
