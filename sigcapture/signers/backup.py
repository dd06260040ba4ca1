"""Backups. One is an SQLite store, whichever engine it came from, and stays encrypted."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Select, Table, bindparam, select, tuple_

from sigcapture.errors import ConfigurationError, StoreUnavailable
from sigcapture.signers import schema
from sigcapture.signers.database import Access, SQLite, Transaction
from sigcapture.signers.keys import private_file
from sigcapture.signers.records import Action
from sigcapture.signers.store import Progress, Store
from sigcapture.signers.tables import Kind, Tables, context, inserting, limited
from sigcapture.signers.vault import Damaged

_REVOKED = select(schema.cards).where(schema.cards.c.revoked.is_not(None))
_CLEAR = [table.delete() for table in schema.metadata.tables.values()]
_SECRET = inserting(schema.secret)


@dataclass(frozen=True)
class Copied:
    signers: int
    damaged: int
    """Signers with a record that fails its check."""


def backup(store: Store, path: Path, caller: str, progress: Progress) -> Copied:
    """One moment's view, taken while daemons go on working."""
    store.open(create=False)
    if path.exists():
        raise ConfigurationError(f"{path} exists; choose a new name for the backup")
    if not path.parent.is_dir():
        raise ConfigurationError(f"there is no folder {path.parent}")
    # A draft is thrown away on failure, so it needs no journal.
    with (
        private_file(path) as draft,
        closing(Store(SQLite(draft, "OFF"), store.key_file, store.till)) as copy,
    ):
        copy.prepare(create=True)
        with (
            store.tables(Access.READ) as source,
            copy.database.transaction(Access.EXCLUSIVE) as target,
        ):
            copied = _copy(source, target, progress)
    with store.tables(Access.WRITE) as tables:
        store.trail(tables).add(caller, Action.BACKUP, None, f"{copied.signers} signers")
    return copied


def restore(
    store: Store, path: Path, caller: str, progress: Progress, *, replace: bool, salvage: bool
) -> Copied:
    """All or nothing. Cards that the store has revoked stay revoked."""
    with closing(Store(SQLite(path, journal=None), store.key_file, store.till)) as saved:
        saved.open(create=False)
        with saved.database.connection(Access.READ) as connection:
            if not salvage and connection.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
                raise StoreUnavailable(f"the backup {path} is damaged")
        # The store's own key is not checked: a new till's empty store was made under another.
        store.prepare(create=True)
        with (
            saved.tables(Access.READ) as source,
            store.database.transaction(Access.EXCLUSIVE) as target,
        ):
            restored = Tables(target, source.vault)
            if (present := restored.count()) and not replace:
                raise ConfigurationError(
                    f"the store holds {present} signers; give --replace to lose them"
                )
            revoked = target.all(_REVOKED)
            copied = _copy(source, target, progress)
            if copied.damaged and not salvage:
                raise StoreUnavailable(
                    f"{copied.damaged} of the backup's {copied.signers} signers cannot be opened:"
                    " it is damaged, or needs an older key; --salvage restores it as it is"
                )
            for card_id, tag, time in revoked:
                restored.revoke(tag, card_id, time)
            store.trail(restored).add(caller, Action.RESTORE, None, f"{copied.signers} signers")
    store.database.scrub()
    return copied


def _copy(source: Tables, target: Transaction, progress: Progress) -> Copied:
    for statement in _CLEAR:
        target.run(statement)
    target.run(_SECRET, sealed=source.vault.sealed_secret)
    total, padding = source.count(), {"padding": target.padding}
    damaged: set[bytes] = set()
    seen: set[bytes] = set()
    for table in schema.metadata.tables.values():
        if table is schema.secret:
            continue
        # Entries are renumbered, so that PostgreSQL's sequence stays ahead of them.
        add = inserting(table, "id") if table is schema.audit else inserting(table)
        for batch in _batches(source.transaction, table):
            rows = [row | padding for row in batch if row.get("kind") != Kind.TEMPLATE]
            target.run_many(add, rows)
            for row in rows if "sealed" in table.c else ():
                try:
                    source.vault.open(row["sealed"], context(row))
                except Damaged:
                    damaged.add(row["tag"])
            if table is schema.items:
                seen.update(row["tag"] for row in rows)
                progress(len(seen), total)
    return Copied(total, len(damaged))


@cache
def _pages(table: Table) -> tuple[Select[Any], Select[Any]]:
    key = list(table.primary_key)
    first = limited(select(table).order_by(*key))
    last_seen = (bindparam(column.name, type_=column.type) for column in key)
    return first, first.where(tuple_(*key) > tuple_(*last_seen))


def _batches(transaction: Transaction, table: Table) -> Iterator[list[dict[str, Any]]]:
    query, following = _pages(table)
    limit = 64 if table is schema.items else 2000
    last: dict[str, Any] = {}
    while rows := transaction.all(query, limit=limit, **last):
        batch = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
        yield batch
        query, last = following, batch[-1]
