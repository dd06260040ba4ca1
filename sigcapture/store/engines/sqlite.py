"""SQLite, for one till and for backups."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from sigcapture.store.engines.database import (
    CUSTOMER_TIMEOUT,
    ENGINE_OPTIONS,
    Begun,
    Database,
    Mode,
)
from sigcapture.store.files import copy_owner

_PAGE_BYTES = 4096
_MOVED = "its files were moved, deleted or replaced while in use"
_PRAGMAS = """
    PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
    PRAGMA trusted_schema = OFF; PRAGMA journal_size_limit = 8000000;
    PRAGMA schema_version  -- The first read opens the write-ahead log.
"""


class SQLite(Database):
    padding = bytes(_PAGE_BYTES)
    """Pushes all of the ink into overflow pages. Those are zeroed on deletion, whereas rebalancing
    leaves stale copies of rows in tree pages, even with `secure_delete`."""

    def __init__(
        self, path: Path, journal: str | None = "WAL", timeout: float = CUSTOMER_TIMEOUT
    ) -> None:
        """With no `journal`, the file's own mode is kept."""
        self.name = str(path)
        self.engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, **ENGINE_OPTIONS
        )
        event.listen(self.engine, "connect", self._note_inodes)
        self._path = path
        self._journal = journal
        self._timeout = timeout
        self._has_connected = False
        self._writer = threading.Lock()
        self._next_pause = time.monotonic() + 0.4

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            if self._has_connected:
                raise OSError(_MOVED)
            # SQLite gives its other files this one's mode and owner.
            descriptor = os.open(self._path, os.O_CREAT | os.O_NOFOLLOW, 0o600)
            copy_owner(descriptor, self._path.parent)
            os.close(descriptor)
        connection = sqlite3.connect(
            self._path, self._timeout, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
            if self._journal:
                connection.execute(f"PRAGMA journal_mode = {self._journal}")
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        self._has_connected = True
        return connection

    @contextmanager
    def _transaction(self, mode: Mode, query: str, locks: Sequence[bytes]) -> Iterator[Begun]:
        reading = mode is Mode.READ
        with nullcontext() if reading else self._turn(), self.engine.connect() as connection:
            self._require_in_place(connection)
            connection.exec_driver_sql("BEGIN" if reading else "BEGIN IMMEDIATE")
            yield connection, connection.exec_driver_sql(query).one()
            connection.commit()
            self._require_in_place(connection)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads queue here to write. SQLite's own way is to sleep and try again."""
        if not self._writer.acquire(timeout=self._timeout):
            raise TimeoutError("database is locked")
        try:
            yield
        finally:
            self._writer.release()

    def _inodes(self) -> list[int | None]:
        files = (self.name + suffix for suffix in ("", "-wal", "-shm"))
        return [os.stat(file).st_ino if os.path.exists(file) else None for file in files]

    def _note_inodes(self, _: object, entry: ConnectionPoolEntry) -> None:
        entry.info["inodes"] = self._inodes()

    def _require_in_place(self, connection: Connection) -> None:
        """SQLite would go on writing to open files that no restart will find."""
        if connection.info["inodes"] != self._inodes():
            connection.invalidate()
            self.close()
            raise OSError(_MOVED)

    def lock(self, connection: Connection, tag: bytes) -> None:
        """A writer already has the whole file."""

    def scrub(self) -> bool:
        try:
            with self._turn(), closing(self._connect()) as connection:
                # Writers are shut out while this waits for readers, so it does not wait long.
                connection.execute("PRAGMA busy_timeout = 250")
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except (sqlite3.Error, OSError):
            return False

    def let_others_write(self) -> None:
        # Another process's writer is not queued: it tries again, at least every 100 ms.
        if time.monotonic() > self._next_pause:
            time.sleep(0.11)
            self._next_pause = time.monotonic() + 0.4

    def may_exist(self) -> bool:
        return self._path.exists()

    def is_intact(self) -> bool:
        with self.transaction(Mode.READ) as connection:
            return bool(connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok")

    def copy_to(self, path: Path) -> None:
        try:
            with closing(self._connect()) as source, closing(sqlite3.connect(path)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise self._unavailable(error) from None
