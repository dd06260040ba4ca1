"""PostgreSQL, for a chain of tills. A server that is down or silent gives a prompt error."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import create_engine, event
from sqlalchemy.exc import InvalidatePoolError

from sigcapture.errors import ConfigurationError
from sigcapture.signers.database import PATIENT_SECONDS, POOL, Access, Database

CONNECT_SECONDS = 2
PING_SECONDS = 1
ANSWER_SECONDS = 5

_STORE_LOCK = "1936287587, 0"  # Two-number locks never collide with the signers' one-number ones.
_SESSION = """
    SET synchronous_commit = on;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '{lock}s';
    SET idle_in_transaction_session_timeout = '{idle}s'
"""


def parse_url(url: str) -> dict[str, Any]:
    """libpq's connection parameters. The error never quotes the URL, which can hold a password."""
    url = url.replace("postgresql+psycopg://", "postgresql://", 1)
    if url.startswith(("postgresql://", "postgres://")):
        with suppress(psycopg.Error):
            return conninfo_to_dict(url)
    raise ConfigurationError(
        "store.url must look like postgresql://USER@HOST/DATABASE; leave it out for SQLite"
    )


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP's time-outs miss one whose kernel still answers."""

    patience = ANSWER_SECONDS

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._within_patience(gen), *args, **options)

    def _within_patience(self, operation: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted = next(operation)
            heard = time.monotonic()
            while True:
                # psycopg resumes this ten times a second even if the socket is not ready.
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server does not answer")
                wanted = operation.send(ready)
        except StopIteration as done:
            return done.value


class PostgreSQL(Database):
    _driver_error = psycopg.Error

    def __init__(self, url: str, patient: bool = False) -> None:
        super().__init__()
        self._patience = PATIENT_SECONDS if patient else ANSWER_SECONDS
        given = parse_url(url)
        self.name = f"postgresql://{given.get('host', '')}/{given.get('dbname', '')}"
        self._options: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            "application_name": "sigcapture",
            "client_encoding": "utf8",
            **given,
        }
        self._begin = {
            Access.READ: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access.WRITE: f"BEGIN; SELECT pg_advisory_xact_lock_shared({_STORE_LOCK})",
            Access.EXCLUSIVE: f"BEGIN; SELECT pg_advisory_xact_lock({_STORE_LOCK})",
        }
        self._down = ""
        self._probe = threading.Lock()
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            use_native_hstore=False,
            **POOL,
        )
        event.listen(self.engine, "checkout", self._ping)

    def _connect(self) -> _Connection:
        # While the server is down, one call at a time finds out whether it is back, and the
        # others wait only briefly for their turn.
        probing = bool(self._down)
        if probing and not self._probe.acquire(timeout=PING_SECONDS):
            raise psycopg.OperationalError(self._down)
        try:
            connection = _Connection.connect(autocommit=True, **self._options)
            # A till that dies in a transaction must not hold its signer for long.
            connection.execute(_SESSION.format(lock=self._patience - 1, idle=6 * self._patience))
        except psycopg.Error as error:
            self._down = str(error)
            raise
        finally:
            if probing:
                self._probe.release()
        self._down = ""
        return connection

    def _ping(self, connection: _Connection, *_: object) -> None:
        """Makes the pool reconnect, so that no customer meets a connection that died unused."""
        connection.patience = PING_SECONDS
        try:
            connection.execute("")
        except psycopg.Error as error:
            raise InvalidatePoolError(str(error)) from None
        connection.patience = self._patience

    def lock_signer(self, cursor: Any, tag: bytes) -> None:
        number = int.from_bytes(tag[:8], signed=True)
        cursor.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [number])

    def may_exist(self) -> bool:
        return True

    def scrub(self) -> bool:
        """Dead rows are autovacuum's to remove, and the log is the administrator's."""
        return True
