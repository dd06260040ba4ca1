"""PostgreSQL, for a chain of tills. A server that is down or silent gives a prompt error."""

import ipaddress
import os
import re
import ssl
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sigcapture.errors import ConfigurationError
from sigcapture.signers.database import PATIENT_SECONDS, Access, Database

CONNECT_SECONDS = 2
PING_SECONDS = 1
ANSWER_SECONDS = 5

_STORE_LOCK = "1936287587, 0"  # Two-number locks never collide with the signers' one-number ones.
_PORTS = re.compile("[0-9,]*")
_CLOCK = "SELECT extract(epoch FROM clock_timestamp())::float8"
_TLS_HELP = (
    "; a remote server needs TLS and a certificate for its name: add ?sslrootcert=FILE to"
    " store.url for your own authority, or choose another sslmode there"
)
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


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP's time-outs miss one whose kernel still answers."""

    patience: float = ANSWER_SECONDS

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
        super().__init__("postgresql+psycopg://", use_native_hstore=False)
        self._patience = PATIENT_SECONDS if patient else ANSWER_SECONDS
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
        self._begin = {
            Access.READ: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access.WRITE: f"BEGIN; SELECT pg_advisory_xact_lock_shared({_STORE_LOCK})",
            Access.EXCLUSIVE: f"BEGIN; SELECT pg_advisory_xact_lock({_STORE_LOCK})",
        }
        self._clock_offset = time.time() - time.monotonic()
        self._down = ""
        self._probe = threading.Lock()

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
            self._ping(connection, ANSWER_SECONDS)
        except psycopg.Error as error:
            self._down = str(error).partition("\n")[0]
            if re.search("SSL|certificate", self._down):
                self._down += self._tls_help
            raise psycopg.OperationalError(self._down) from None
        finally:
            if probing:
                self._probe.release()
        self._down = ""
        return connection

    def _take(self) -> _Connection:
        """No customer is to meet a connection that died unused."""
        try:
            connection: _Connection = self._idle.pop()
        except IndexError:
            return self._connect()
        try:
            self._ping(connection, PING_SECONDS)
        except psycopg.Error:
            connection.close()
            self.close()
            return self._connect()
        return connection

    def _ping(self, connection: _Connection, seconds: float) -> None:
        connection.patience = seconds
        [(server_time,)] = connection.execute(_CLOCK).fetchall()
        connection.patience = self._patience
        self._clock_offset = server_time - time.monotonic()

    def now(self) -> float:
        """The server's time, so that one till's wrong clock neither lifts locks nor erases."""
        return time.monotonic() + self._clock_offset

    def lock_signer(self, cursor: Any, tag: bytes) -> None:
        number = int.from_bytes(tag[:8], signed=True)
        cursor.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [number])

    def may_exist(self) -> bool:
        return True

    def scrub(self) -> bool:
        """Dead rows are autovacuum's to remove, and the log is the administrator's."""
        return True
