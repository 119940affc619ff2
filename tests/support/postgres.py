"""A throw-away Postgres server, reachable only through a socket in its own folder."""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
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
        self.as_user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self.as_user:
            shutil.chown(folder, "nobody")
        command = [initdb, "-A", "trust", "-U", "sweepyard", "-E", "UTF8", "-N", folder / "data"]
        subprocess.run(command, check=True, capture_output=True, **self.as_user)

    def start(self):
        options = ["-D", self.folder / "data", "-k", self.folder, "-c", "listen_addresses="]
        self._server = subprocess.Popen(
            [self._programs / "postgres", *options], stderr=subprocess.DEVNULL, **self.as_user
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

    @contextmanager
    def frozen(self):
        server = psutil.Process(self._server.pid)
        server.suspend()
        processes = [server, *server.children()]
        try:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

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


class PgBouncer:
    """In transaction mode, and wiping each session between transactions, so that nothing can
    depend on one by luck."""

    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    SETTINGS = """
        [databases]
        * = host={folder} user=sweepyard
        [pgbouncer]
        unix_socket_dir = {folder}
        listen_port = 6432
        auth_type = any
        pool_mode = transaction
        server_reset_query = DISCARD ALL
        server_reset_query_always = 1
        server_idle_timeout = 3
    """

    def __init__(self, postgres):
        self._postgres = postgres

    def __enter__(self):
        folder = self._postgres.folder
        (file := folder / "pgbouncer.ini").write_text(
            textwrap.dedent(self.SETTINGS.format(folder=folder))
        )
        self._process = subprocess.Popen([self.program, "-q", file], **self._postgres.as_user)
        wait_until((folder / ".s.PGSQL.6432").exists)
        return self

    def __exit__(self, *error):
        self._process.terminate()
        self._process.wait()

    def new_database(self):
        return f"{self._postgres.new_database()}&port=6432"


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
