"""What the store needs of a database engine."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import Enum
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from sigcapture.errors import StoreUnavailable

CUSTOMER_TIMEOUT = 5
"""The longest wait for another writer or for the server, in seconds."""
ADMIN_TIMEOUT = 600
"""The same for an administrator's work on the whole store, for which no customer waits."""
ENGINE_OPTIONS = {"pool_size": 2, "max_overflow": -1, "hide_parameters": True}

Begun = tuple[Connection, Sequence[Any]]


class Mode(Enum):
    READ = "one consistent view"
    WRITE = "beside other writers, once it has locked its signer"
    EXCLUSIVE = "with no other writer"


class Database(ABC):
    engine: Engine
    name: str
    """Where it is, for messages. Never holds a password."""
    padding = b""
    """Stored before ink, for an engine that needs it to erase thoroughly."""

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[Connection]:
        """What the block wrote is durable once it has ended without an error."""
        with self.transaction_from(mode, "SELECT 1") as (connection, _):
            yield connection

    @contextmanager
    def transaction_from(
        self, mode: Mode, query: str, locks: Sequence[bytes] = ()
    ) -> Iterator[Begun]:
        """Also takes locks, in order, and gives a query's one row, with no further round trip."""
        try:
            with self._transaction(mode, query, locks) as begun:
                yield begun
        except (DBAPIError, OSError) as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        # The first line only: later ones can quote the row.
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        return StoreUnavailable(f"cannot use the store at {self.name}: {cause}")

    @abstractmethod
    def _transaction(
        self, mode: Mode, query: str, locks: Sequence[bytes]
    ) -> AbstractContextManager[Begun]: ...

    @abstractmethod
    def lock(self, connection: Connection, tag: bytes) -> None:
        """Keeps other writers off this signer, enrolled or not, until the transaction ends."""

    @abstractmethod
    def scrub(self) -> bool:
        """Removes deleted data from the files, as far as the engine can. False: try later."""

    @abstractmethod
    def let_others_write(self) -> None:
        """For a long run of transactions to call between them."""

    def may_exist(self) -> bool:
        """False if connecting would make a new, empty database."""
        return True

    def now(self) -> float:
        """Seconds since 1970, by a clock that is common to all who use this database."""
        return time.time()

    def close(self) -> None:
        self.engine.dispose()
