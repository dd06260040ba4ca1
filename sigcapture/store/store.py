"""Opens a store: its schema, its key, and transactions on it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, inspect

from sigcapture.api.records import Action
from sigcapture.errors import ConfigurationError, StoreUnavailable
from sigcapture.store import migrations, schema
from sigcapture.store.engines.database import CUSTOMER_TIMEOUT, Database, Mode
from sigcapture.store.engines.sqlite import SQLite
from sigcapture.store.keys import CARD_KEYS, EXAMINER_KEY, STORE_KEY, KeyFile
from sigcapture.store.settings import StoreSettings
from sigcapture.store.tables.audit import AuditTable, Sale
from sigcapture.store.tables.cards import CardTable
from sigcapture.store.tables.chain import Chain, chain_lock
from sigcapture.store.tables.held import HeldTable
from sigcapture.store.tables.signers import Signer, SignerTables
from sigcapture.store.tables.used import UsedTable
from sigcapture.store.till import Till
from sigcapture.store.vault import Damaged, Vault

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # A command prints the error itself.

Clock = Callable[[], float]
Progress = Callable[[int, int], None]
"""Takes how many signers are done, and how many there are."""

_REVISION_AND_SECRET = (
    "SELECT (SELECT version_num FROM alembic_version), (SELECT sealed FROM secret)"
)


class Transaction:
    def __init__(
        self, store: "Store", connection: Connection, vault: Vault, locks: Iterable[bytes] = ()
    ) -> None:
        self._store = store
        self._locks = set(locks)
        self.connection = connection
        self.vault = vault
        self.signers = SignerTables(connection, vault, store.database.padding)
        self.used = UsedTable(connection, vault, self.signers)
        self.cards = CardTable(connection)
        self.held = HeldTable(connection, vault, store.database.padding)
        self.chain = Chain(connection, vault, store.till, self.lock)

    def lock(self, tag: bytes) -> None:
        """Keeps other writers off this signer, enrolled or not, until the transaction ends."""
        if tag not in self._locks:
            self._store.database.lock(self.connection, tag)
            self._locks.add(tag)

    @cached_property
    def now(self) -> float:
        """One time for the whole transaction, read at first use and so after any wait to lock."""
        return self._store.clock()

    @cached_property
    def audit(self) -> AuditTable:
        till = self._store.till.name
        return AuditTable(self.connection, self.vault, self.signers, self.chain, till, self.now)

    def add_sale(self, sale: Sale, judged: Signer | None = None) -> None:
        tag = None if sale.signer is None else self.vault.tag(sale.signer)
        if sale.reply is not None:
            self.held.add(sale.reply_id, tag, sale.time, sale.reply)
        self.audit.add(
            sale.caller,
            Action.SIGN,
            judged or tag,
            sale.reason,
            source=sale.source,
            verdict=sale.verdict,
            score=sale.score,
            request=sale.request,
            sale=sale.sale,
            record=sale.record,
            time=sale.time,
        )


class Store:
    """Connects on first use, and again after any failure. Safe to share between threads."""

    def __init__(
        self,
        state: Path,
        settings: StoreSettings,
        clock: Clock | None = None,
        *,
        timeout: float = CUSTOMER_TIMEOUT,
        database: Database | None = None,
    ) -> None:
        """`database` stands in for the configured one, as a backup's file does."""
        self.state = state
        self.settings = settings
        self.database = database or _configured_database(state, settings.url, timeout)
        self.key_file = KeyFile(STORE_KEY, state, settings.key_file)
        self.card_key_file = KeyFile(CARD_KEYS, state, settings.card_keys_file)
        self.examiner_key_file = KeyFile(EXAMINER_KEY, state, settings.examiner_key_file)
        self.till = Till(state, settings)
        self.clock = clock or self.database.now
        self._vault: Vault | None = None
        self._failed_mode: Mode | None = None

    def revision(self) -> str | None:
        """None if there is no store yet."""
        if not self.database.may_exist():
            return None
        with self.database.transaction(Mode.READ) as connection:
            return self._revision(connection)

    def _revision(self, connection: Connection) -> str | None:
        ours = schema.metadata.tables.keys() & inspect(connection).get_table_names()
        revision = migrations.current_revision(connection)
        if (ours or revision) and not (revision and schema.secret.name in ours):
            raise ConfigurationError(f"{self.database.name} is damaged, or is another program's")
        return revision

    def migrate(self, *, create: bool, needs_key: bool = True) -> None:
        """Brings the schema up to date. With `create`, makes a new store where there is none."""
        if (revision := self.revision()) == migrations.HEAD:
            return
        if revision is None and not create:
            raise ConfigurationError(f"there is no store at {self.database.name}")
        with self.database.transaction(Mode.EXCLUSIVE) as connection:
            revision = self._revision(connection)  # Another till may have come first.
            migrations.upgrade(connection)
            if revision is None:
                if self.key_file.may_be_made():
                    self.key_file.add()
                sealed = Vault(self.key_file).sealed_secret
                connection.execute(schema.secret.insert().values(sealed=sealed))
            if revision in migrations.BEFORE_THE_CHAIN:
                with suppress(*() if needs_key else (ConfigurationError, StoreUnavailable)):
                    row = connection.exec_driver_sql(_REVISION_AND_SECRET).one()
                    tx = Transaction(self, connection, self._current_vault(*row))
                    tx.chain.vouch_for_unchained()
                    tx.signers.seal_old_locks()

    def open(self, *, create: bool = True) -> None:
        """Migrates the store, and checks the key."""
        if self._vault is None:
            self.migrate(create=create)
            with self.database.transaction_from(Mode.READ, _REVISION_AND_SECRET) as (_, row):
                self._current_vault(*row)

    def _current_vault(self, revision: object, sealed: object) -> Vault:
        """Another process may have rotated, restored or upgraded the store at any time."""
        if revision is None or not isinstance(sealed, bytes):
            raise StoreUnavailable(f"the store at {self.database.name} is damaged")
        if revision != migrations.HEAD:
            raise ConfigurationError("a newer sigcapture has upgraded the store; upgrade this one")
        if (vault := self._vault) is None or vault.sealed_secret != sealed:
            vault = self._vault = Vault(self.key_file, sealed)
        return vault

    @contextmanager
    def transaction(
        self, mode: Mode, locks: Callable[[Vault], list[bytes]] = lambda _: []
    ) -> Iterator[Transaction]:
        """`locks` names, in order, those to take at the start, which saves their round trips."""
        try:
            with self._outages_logged(mode):
                self.open()
                assert self._vault
                taken = locks(self._vault)
                begun = self.database.transaction_from(mode, _REVISION_AND_SECRET, taken)
                with begun as (connection, row):
                    tx = Transaction(self, connection, self._current_vault(*row), taken)
                    for tag in locks(tx.vault):  # A restore may have changed the digests.
                        tx.lock(tag)
                    yield tx
                tx.chain.note_commit()
        except Damaged as error:
            raise StoreUnavailable(
                f"cannot open a signer's record: {error};"
                " restore a backup, or erase the signer and enrol them again"
            ) from None

    @contextmanager
    def signer_transaction(
        self, signer: str, mode: Mode = Mode.WRITE
    ) -> Iterator[tuple[Transaction, bytes]]:
        """Also gives the signer's tag. Writers to one signer take turns, across tills too."""
        locked = [signer] if mode is Mode.WRITE else []
        with self.transaction(mode, lambda vault: list(map(vault.tag, locked))) as tx:
            yield tx, tx.vault.tag(signer)

    def sale_transaction(self, signer: str | None) -> AbstractContextManager[Transaction]:
        """Locks the signer, if any, and the till's audit chain. Take no further lock in it."""
        locked = [] if signer is None else [signer]
        return self.transaction(
            Mode.WRITE, lambda vault: [*map(vault.tag, locked), chain_lock(vault, self.till)]
        )

    @contextmanager
    def _outages_logged(self, mode: Mode) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable as error:
            if self._failed_mode is None:
                self._failed_mode = mode
                log.error("%s", error)
            raise
        # A full disk can still be read, so a read does not show that writes work again.
        if self._failed_mode and (mode is not Mode.READ or mode is self._failed_mode):
            self._failed_mode = None
            log.info("the store at %s works again", self.database.name)

    def close(self) -> None:
        self.database.close()


def _configured_database(state: Path, url: str | None, timeout: float) -> Database:
    if url is None:
        return SQLite(state / "signers.db", timeout=timeout)
    try:
        from sigcapture.store.engines.postgres import PostgreSQL
    except ImportError:
        raise ConfigurationError(
            'store.url needs the postgres extra: pip install ".[postgres]" in a clone'
        ) from None
    return PostgreSQL(url, timeout)
