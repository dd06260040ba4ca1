"""Opens a store: its schema, its key, and transactions on it."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from sigcapture.errors import ConfigurationError, StoreUnavailable
from sigcapture.signers import schema
from sigcapture.signers.audit import Trail
from sigcapture.signers.database import Access, Database, open_database
from sigcapture.signers.keys import STORE_KEY, KeyFile
from sigcapture.signers.records import StoreSettings
from sigcapture.signers.tables import Tables
from sigcapture.signers.vault import Damaged, Vault

# Alembic's own table, read and first written here so that a daemon need not import Alembic.
_VERSION = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))
_SECRET = select(schema.secret.c.sealed)


class Store:
    """Connects on first use, and again after any failure. Safe to share between threads."""

    def __init__(
        self,
        database: Database,
        key_file: KeyFile,
        till: str,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.database = database
        self.key_file = key_file
        self.till = till
        self.clock = clock
        self._vault: Vault | None = None

    @classmethod
    def at(
        cls, state: Path, settings: StoreSettings, clock: Callable[[], float] = time.time
    ) -> "Store":
        key_file = KeyFile(STORE_KEY, state, settings.key_file)
        till = settings.till or socket.gethostname()
        return cls(open_database(state, settings.url), key_file, till, clock)

    def open(self, create: bool = True) -> None:
        """Checks the key and brings the schema up to date, or with `create` makes a new store."""
        if self._vault:
            return
        if not self.database.may_exist():
            if not create:
                raise ConfigurationError(f"there is no store at {self.database.name}")
            if not self.key_file.automatic:
                self.key_file.read()
        with self.database.changing_schema() as connection:
            if tables := set(inspect(connection).get_table_names()) & {*schema.metadata.tables}:
                vault = self._existing(connection, tables)
            elif create:
                vault = self._created(connection)
            else:
                raise ConfigurationError(f"there is no store at {self.database.name}")
        self._vault = vault

    def _existing(self, connection: Connection, tables: set[str]) -> Vault:
        if schema.secret.name not in tables or not (sealed := connection.scalar(_SECRET)):
            raise ConfigurationError(f"{self.database.name} is damaged, or another program's")
        if (revision := connection.scalar(select(_VERSION))) != schema.REVISION:
            from sigcapture.signers.migrations import upgrade

            upgrade(connection, revision)
            sealed = connection.scalar(_SECRET)
        return Vault(self.key_file, sealed)

    def _created(self, connection: Connection) -> Vault:
        if self.key_file.automatic and not self.key_file.path.exists():
            self.key_file.add()
        vault = Vault(self.key_file)
        schema.metadata.create_all(connection, checkfirst=False)
        _VERSION.create(connection)
        connection.execute(_VERSION.insert().values(version_num=schema.REVISION))
        connection.execute(schema.secret.insert().values(sealed=vault.sealed_secret))
        return vault

    @contextmanager
    def tables(self, access: Access) -> Iterator[Tables]:
        self.open()
        with self.database.transaction(access) as transaction:
            # Read each time, since another process may have rotated the key or restored a backup.
            if not (row := transaction.first(_SECRET)):
                raise StoreUnavailable(f"the store at {self.database.name} is damaged")
            vault = self._vault
            if vault is None or vault.sealed_secret != row[0]:
                vault = self._vault = Vault(self.key_file, row[0])
            try:
                yield Tables(transaction, vault)
            except Damaged:
                raise StoreUnavailable(
                    "a signer's record is damaged or was tampered with;"
                    " restore a backup, or erase the signer and enrol them again"
                ) from None

    def trail(self, tables: Tables) -> Trail:
        return Trail(tables, self.till, self.clock())

    def close(self) -> None:
        self.database.close()
