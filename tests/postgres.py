"""A throw-away PostgreSQL cluster on a Unix socket of its own, which tests may stop and start."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

ENGINES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)]


class Cluster:
    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        if not found[-1]:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("PostgreSQL is not installed")
        self._programs = Path(found[-1]).parent
        self.folder = Path(tempfile.mkdtemp(prefix="sigcapture-pg-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # The server refuses to be root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", "data", "-U", "till", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def start(self):
        # Only the server is ever crashed, never the machine, so it need not wait for the disk.
        options = f"-c listen_addresses= -c fsync=off -k {self.folder}"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def new_database(self):
        """A schema of its own, which is far quicker to make than a database."""
        name, url = f"shop_{uuid.uuid4().hex}", f"postgresql://till@/postgres?host={self.folder}"
        self._run("psql", url, "-c", f"CREATE SCHEMA {name}")
        return f"{url}&options=-csearch_path%3D{name}"

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and new ones are queued, but nothing answers."""
        parent = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(parent, signal.SIGSTOP)
        children = list(
            map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())
        )
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in [*children, parent]:
                os.kill(pid, signal.SIGCONT)


@contextmanager
def running_cluster():
    cluster = Cluster()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder)


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture(params=ENGINES)
def url(request):
    """An empty store's `store.url`, for each engine."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("cluster").new_database()
