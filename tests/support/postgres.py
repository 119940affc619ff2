"""A throw-away Postgres server, reachable only through a socket in its own folder."""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from tests.support.waiting import is_gone, wait_until


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        self._programs = Path(initdb).resolve().parent
        # Postgres refuses to run as root.
        self._as_user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as_user:
            shutil.chown(folder, "nobody")
        command = [initdb, "-A", "trust", "-U", "sweepyard", "-E", "UTF8", "-N", folder / "data"]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)

    def start(self):
        options = ["-D", self.folder / "data", "-k", self.folder, "-c", "listen_addresses="]
        self._server = subprocess.Popen(
            [self._programs / "postgres", *options], stderr=subprocess.DEVNULL, **self._as_user
        )
        wait_until(self._answers)

    @property
    def process_id(self):
        return self._server.pid

    def stop(self):
        self._server.send_signal(signal.SIGINT)
        self._server.wait()

    def crash(self):
        """SIGKILL for all of it, and then a recovery."""
        server = psutil.Process(self._server.pid)
        for process in [server, *(children := server.children())]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._server.wait()
        wait_until(lambda: all(map(is_gone, children)))
        self.start()

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://sweepyard@/{database}?host={self.folder}"

    def _answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
