"""PostgreSQL, for a chain of tills. A server that is down or silent gives a prompt error.

Nothing outlasts a transaction: no setting, lock, cursor or prepared statement. So a pooler may give
each transaction another session.
"""

import ipaddress
import os
import re
import ssl
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event
from sqlalchemy.exc import DBAPIError, InvalidatePoolError

from sigcapture.errors import ConfigurationError
from sigcapture.store.engines.database import (
    CUSTOMER_TIMEOUT,
    ENGINE_OPTIONS,
    Begun,
    Database,
    Mode,
)

CONNECT_SECONDS = 2
PING_SECONDS = 1
_IDLE_SECONDS = 5
"""A connection that has lain unused for longer is pinged, since a firewall may have dropped it."""

_PORTS = re.compile("[0-9,]*")
_TLS_HELP = (
    "; a remote server needs TLS and a certificate for its name: add ?sslrootcert=FILE to"
    " store.url for your own authority, or choose another sslmode there"
)
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on"
# A two-number lock never collides with a signer's, which has one number.
_STORE_LOCKS = {
    Mode.READ: [],
    Mode.WRITE: ["pg_advisory_xact_lock_shared(1936287587, 0)"],
    Mode.EXCLUSIVE: ["pg_advisory_xact_lock(1936287587, 0)"],
}
_CLOCK = "date_part('epoch', clock_timestamp())"
# A till that dies in a transaction must not hold its signer for long.
_TIMEOUTS = "SET LOCAL lock_timeout = '{}s'; SET LOCAL idle_in_transaction_session_timeout = '{}s'"


def _lock_call(tag: bytes) -> str:
    return f"pg_advisory_xact_lock({int.from_bytes(tag[:8], signed=True)})"


def parse_url(url: str) -> dict[str, Any]:
    """libpq's connection parameters. The error never quotes the URL, which can hold a password."""
    url = url.replace("postgresql+psycopg://", "postgresql://", 1)
    if url.startswith(("postgresql://", "postgres://")):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url)
            # After a bare @ or /, libpq takes the rest of a password for a name, and prints it.
            strays = f"{given.get('host', '')}"[1:] + f"{given.get('dbname', '')}"
            port = str(given.get("port", ""))
            if strays.count("@") <= url.rpartition("@")[2].count("%40") and _PORTS.fullmatch(port):
                return given
    raise ConfigurationError(
        "store.url must look like postgresql://USER:PASSWORD@HOST/DATABASE, with any @ / or % in"
        " the password written as %40 %2F or %25; leave it out for SQLite"
    )


def network_hosts(given: Mapping[str, Any]) -> list[str]:
    """The names or addresses that libpq will connect to, other than Unix sockets."""
    hosts = _setting(given, "hostaddr") or _setting(given, "host")
    return [host for host in hosts.split(",") if host and host[0] not in "/@"]


def tls_defaults(given: Mapping[str, Any]) -> dict[str, str]:
    """libpq's own default checks no certificate, and takes a server that offers no TLS.

    Whoever could then stand in for the server could read the password and lift lock-outs.
    """
    if _setting(given, "sslmode") or all(map(_is_loopback, network_hosts(given))):
        return {}
    # Not libpq's `system`: psycopg's own OpenSSL looks for those where it was built.
    authorities = _setting(given, "sslrootcert") or ssl.get_default_verify_paths().cafile
    return {"sslmode": "verify-full", "sslrootcert": authorities or "system"}


def _setting(given: Mapping[str, Any], name: str) -> str:
    return str(given.get(name) or os.environ.get(f"PG{name.upper()}", ""))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class _Silence(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP's time-outs miss one whose kernel still answers."""

    timeout: float = CUSTOMER_TIMEOUT
    last_used: float | None = None

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._within_timeout(gen), *args, **options)

    def _within_timeout(self, operation: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted = next(operation)
            heard = time.monotonic()
            while True:
                # psycopg resumes this ten times a second even if the socket is not ready.
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.timeout:
                    self.pgconn.finish()
                    raise _Silence("the server does not answer")
                wanted = operation.send(ready)
        except StopIteration as done:
            return done.value


class PostgreSQL(Database):
    def __init__(self, url: str, timeout: float) -> None:
        given = parse_url(url)
        self.name = f"postgresql://{given.get('host', '')}/{given.get('dbname', '')}"
        tls = tls_defaults(given)
        self._tls_help = _TLS_HELP if tls else ""
        self._options: dict[str, Any] = {
            "connect_timeout": CONNECT_SECONDS,
            "application_name": "sigcapture",
            "client_encoding": "utf8",
            **given,
            **tls,
        }
        self._timeouts = _TIMEOUTS.format(timeout - 1, 6 * timeout)
        self._clock_offset = time.time() - time.monotonic()
        self._last_failure = ""
        self._probe = threading.Lock()
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",  # `_begin` sends its own BEGIN.
            use_native_hstore=False,
            **ENGINE_OPTIONS,
        )

        # Not SQLAlchemy's ping before every transaction, which queues a second time at a pooler.
        @event.listens_for(self.engine, "checkout")
        def ping_if_idle(connection: _Connection, *_: object) -> None:
            if connection.last_used and time.monotonic() - connection.last_used > _IDLE_SECONDS:
                connection.timeout = PING_SECONDS
                try:
                    self.engine.dialect.do_ping(cast(Any, connection))
                except psycopg.Error:
                    raise InvalidatePoolError from None
            connection.timeout = timeout

        @event.listens_for(self.engine, "checkin")
        def note_use(connection: _Connection | None, *_: object) -> None:
            if connection:
                connection.last_used = time.monotonic()

        @event.listens_for(self.engine, "before_cursor_execute", named=True)
        def choose_format(cursor: psycopg.Cursor[Any], context: Any, **_: object) -> None:
            if context.execution_options.get("large_values"):  # As text, bytes double in size.
                cursor.format = psycopg.pq.Format.BINARY

    def _connect(self) -> _Connection:
        # While the server is down, one call at a time finds out whether it is back, and the
        # others wait only briefly for their turn.
        probing = bool(self._last_failure)
        if probing and not self._probe.acquire(timeout=PING_SECONDS):
            raise psycopg.OperationalError(self._last_failure)
        try:
            connection = _Connection.connect(prepare_threshold=None, **self._options)
        except psycopg.Error as error:
            self._last_failure = str(error).partition("\n")[0]
            if re.search("SSL|certificate", self._last_failure):
                self._last_failure += self._tls_help
            raise psycopg.OperationalError(self._last_failure) from None
        finally:
            if probing:
                self._probe.release()
        self._last_failure = ""
        return connection

    @contextmanager
    def _transaction(self, mode: Mode, query: str, locks: Sequence[bytes]) -> Iterator[Begun]:
        begin = _BEGIN_READ if mode is Mode.READ else _BEGIN_WRITE
        calls = ", ".join([*_STORE_LOCKS[mode], *map(_lock_call, locks), _CLOCK])
        opening = f"{begin}; {self._timeouts}; SELECT {calls}; {query}"
        try:
            connection, row = self._begin(opening)
        except DBAPIError as error:
            if not error.connection_invalidated or isinstance(error.orig, _Silence):
                raise
            connection, row = self._begin(opening)  # The server or the pooler has restarted.
        with connection:
            yield connection, row
            connection.commit()

    def _begin(self, opening: str) -> Begun:
        """In one round trip. The driver itself is needed, to read more than one result."""
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(self.engine.connect())
            connection.begin()
            driver = cast(_Connection, connection.connection.driver_connection)
            try:
                with psycopg.Cursor(driver) as cursor:
                    cursor.execute(opening.encode())
                    rows = []
                    while cursor.nextset():
                        rows += cursor.fetchall() if cursor.description else []
            except psycopg.Error as error:
                if lost := driver.closed:
                    connection.invalidate()
                    self.engine.dispose()
                raise DBAPIError(None, None, error, connection_invalidated=lost) from None
            (*_, server_time), row = rows
            self._clock_offset = server_time - time.monotonic()
            on_failure.pop_all()
        return connection, row

    def now(self) -> float:
        """The server's time, so that one till's wrong clock neither lifts locks nor erases."""
        return time.monotonic() + self._clock_offset

    def lock(self, connection: Connection, tag: bytes) -> None:
        connection.exec_driver_sql(f"SELECT {_lock_call(tag)}")

    def scrub(self) -> bool:
        """Dead rows are autovacuum's to remove, and the log is the administrator's."""
        return True

    def let_others_write(self) -> None:
        """Writers on other signers never wait."""
