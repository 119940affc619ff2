"""The process that serves one run's private Prefect API, on a free loopback port.

Its database lives and dies with it, in node-local scratch: the store is what lasts.
"""

import asyncio
import gc
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from workers.process.files import published
from workers.process.service import announce


def main(templates: Path) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    # Connections wait in the backlog, so the driver can go on while the imports are made.
    announce(f"http://127.0.0.1:{listener.getsockname()[1]}/api")
    gc.disable()
    import prefect
    import uvicorn
    from prefect.server.api.server import create_app

    _make_database(templates / f"empty-{prefect.__version__}.db")
    application = create_app(ephemeral=True)
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(application, log_level="error")).run([listener])


def _make_database(template: Path) -> None:
    """Copy an empty database, which is kept because Prefect's migrations take seconds."""
    from prefect.server.database import provide_database_interface

    database = Path.cwd() / "prefect.db"
    if template.exists():
        shutil.copyfile(template, database)
        return
    asyncio.run(provide_database_interface().create_db())
    whole = database.with_name("whole.db")  # with what is still in its write-ahead log
    with closing(sqlite3.connect(database)) as migrated, closing(sqlite3.connect(whole)) as copy:
        migrated.backup(copy)
    with published(template) as draft:
        shutil.copyfile(whole, draft)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
