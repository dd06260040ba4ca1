"""Backups. One is an SQLite store, whichever engine it came from, and stays encrypted."""

from collections.abc import Container, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Executable, func, select

from sigcapture.api.records import Action
from sigcapture.errors import ConfigurationError, StoreUnavailable
from sigcapture.store import migrations, schema
from sigcapture.store.engines.database import Mode
from sigcapture.store.engines.sqlite import SQLite
from sigcapture.store.files import private_file, scratch_file
from sigcapture.store.rotation import reseal, switch_key
from sigcapture.store.store import Progress, Store, Transaction
from sigcapture.store.tables.chain import entry_hash
from sigcapture.store.tables.marks import Mark
from sigcapture.store.tables.signers import Kind, context
from sigcapture.store.tables.used import INSERT_IF_UNUSED
from sigcapture.store.vault import Damaged, Vault, key_of
from sigverify.wording import counted


class Copied(Struct, frozen=True, omit_defaults=True):
    signers: int
    damaged: int
    """Signers with a record that fails its check."""
    erased: int = 0
    """Signers left out of a restore, because they were erased after the backup."""


def backup(store: Store, path: Path, caller: str, progress: Progress) -> Copied:
    """One moment's view, taken while daemons go on working."""
    store.open(create=False)
    if path.exists():
        raise ConfigurationError(f"{path} exists; choose a new name for the backup")
    if not path.parent.is_dir():
        raise ConfigurationError(f"there is no folder {path.parent}")
    # A draft is thrown away on failure, so it needs no journal.
    with private_file(path) as draft, _in_file(store, SQLite(draft, "OFF")) as copy:
        copy.migrate(create=True)
        with (
            store.transaction(Mode.READ) as source,
            copy.database.transaction(Mode.EXCLUSIVE) as target,
        ):
            copied = _copy(source, target, copy.database.padding, progress)
    with store.transaction(Mode.WRITE) as tx:
        tx.audit.add(caller, Action.BACKUP, None, counted(copied.signers, "signer"))
    store.database.scrub()  # An erasure could not, while this was reading.
    return copied


def restore(
    store: Store, path: Path, caller: str, progress: Progress, *, replace: bool, salvage: bool
) -> Copied:
    """All or nothing. Erasures, holds, cards, used ink, audit entries and a newer key stay."""
    with _opened_backup(store, path, salvage) as saved:
        # The store's own key is not checked: a new till's empty store was made under another.
        store.migrate(create=True, needs_key=False)
        with (
            saved.transaction(Mode.READ) as source,
            store.database.transaction(Mode.EXCLUSIVE) as target,
        ):
            tx = Transaction(store, target, source.vault)
            if (present := tx.signers.count()) and not replace:
                raise ConfigurationError(
                    f"the store holds {counted(present, 'signer')}; give --replace to lose them"
                )
            key_id = key_of(secret := target.execute(select(schema.secret)).scalar_one())
            former = None
            with suppress(ConfigurationError):
                former = Transaction(store, target, Vault(store.key_file, secret))
            on_hold = former.signers.on_hold() if former else []
            with _keeping_chains(former, source, tx):
                copied = _copy_keeping_history(source, tx, store.database.padding, progress)
            if copied.damaged and not salvage:
                raise StoreUnavailable(
                    f"{copied.damaged} of the backup's {copied.signers} signers cannot be opened:"
                    " it is damaged, or needs an older key; --salvage restores it as it is"
                )
            _keep_holds(tx, on_hold)
            # The backup's key may have been rotated away because it leaked.
            if rotated := key_id > source.vault.key_id and key_id in store.key_file.read():
                switch_key(tx, key_id)
            tx.audit.add(caller, Action.RESTORE, None, counted(copied.signers, "signer"))
        tx.chain.note_commit()
    if rotated:
        reseal(store, progress)
    store.database.scrub()
    return copied


def _keep_holds(tx: Transaction, names: list[str]) -> None:
    for name in names:
        with suppress(Damaged):
            if not (signer := tx.signers.get(tx.vault.tag(name))):
                raise ConfigurationError(
                    f"{name!a} is on legal hold, and the backup lacks them; release them first"
                )
            signer.amend(hold=True)
            tx.signers.save(signer)


def _in_file(store: Store, file: SQLite) -> closing[Store]:
    return closing(Store(store.state, store.settings, database=file))


@contextmanager
def _opened_backup(store: Store, path: Path, salvage: bool) -> Iterator[Store]:
    with ExitStack() as cleanup:
        saved = cleanup.enter_context(_in_file(store, file := SQLite(path, journal=None)))
        try:
            if saved.revision() not in (None, migrations.HEAD):
                # Opening upgrades it, and the backup itself must stay as it is.
                _, copy = cleanup.enter_context(scratch_file(store.state / path.name))
                file.copy_to(copy)
                saved = cleanup.enter_context(_in_file(store, SQLite(copy, "OFF")))
            saved.open(create=False)
        except StoreUnavailable as error:
            cause = str(error).rpartition(": ")[2]
            raise StoreUnavailable(f"cannot read {path} as a backup: {cause}") from None
        if not salvage and not file.is_intact():
            raise StoreUnavailable(f"the backup {path} is damaged")
        yield saved


@contextmanager
def _keeping_chains(
    former: Transaction | None, source: Transaction, tx: Transaction
) -> Iterator[None]:
    """Around the copying. What a check would have found in either trail, it still finds.

    `former` is the store under its own key, unless that key is gone.
    """
    marks = former.chain.marks.all() if former else _bare_heads(tx.connection)
    intact = all(side.chain.unchained_are_intact() for side in (former, source) if side)
    if not former or former.vault.tag("") != source.vault.tag(""):
        tx.connection.execute(schema.held.delete())  # Erasure would not find their signers.
    yield
    copied = tx.chain.marks.all()
    for name, value in marks.items():
        tx.chain.marks.put(name, max(value, copied.get(name, value)))
    if intact:
        tx.chain.vouch_for_unchained()
    else:
        tx.chain.marks.put(Mark.UNCHAINED, [b""])
    tx.chain.note_restore(tx.now, tx.connection.scalar(select(func.max(schema.audit.c.id))) or 0)


def _bare_heads(connection: Connection) -> dict[bytes, list[Any]]:
    """The marks of a store whose key is gone, as its entries imply them."""
    audit, marks = schema.audit, {}
    ends = select(audit.c.chain, func.min(audit.c.number), func.max(audit.c.number))
    for chain, first, last in connection.execute(ends.group_by(audit.c.chain)).all():
        if chain is not None:
            query = select(audit).filter_by(chain=chain, number=last).limit(1)
            row = connection.execute(query).mappings().one()
            marks[Mark.START + chain] = [first]
            marks[Mark.HEAD + chain] = [last, entry_hash(row), b"", row["till"]]
    return marks


def _copy_keeping_history(
    source: Transaction, tx: Transaction, padding: bytes, progress: Progress
) -> Copied:
    target, erasures = tx.connection, select(schema.erasures)
    erased_since = set(target.execute(erasures)) - set(source.connection.execute(erasures))
    last_entry = target.scalar(select(func.max(schema.audit.c.id))) or 0
    known_cards = tx.cards.all()
    copied = _copy(source, target, padding, progress, {erasure.tag for erasure in erased_since})
    _merge_audit(target, last_entry)
    for erasure in erased_since:
        tx.signers.note_erasure(erasure.tag, erasure.time)
    target.execute(
        schema.used.delete().where(schema.used.c.tag.not_in(select(schema.signers.c.tag)))
    )
    tx.used.vouch_for_all()
    for card in known_cards:
        if card.revoked is not None:
            tx.cards.revoke(card.tag, card.id, card.revoked)
        elif not tx.cards.get(card.id):
            tx.cards.add(card.tag, card.id)  # Or revoking all of the holder's would miss it.
    return copied


def _merge_audit(target: Connection, last_entry: int) -> None:
    """Of the store's own entries, up to `last_entry`, moves those that the backup lacks to the end.

    Ids change in a restore, so an entry is known by its content.
    """
    audit = schema.audit
    content = [column for column in audit.c if not column.primary_key]
    entries = select(
        audit,
        func.row_number().over(partition_by=content, order_by=audit.c.id).label("occurrence"),
        func.count().filter(audit.c.id > last_entry).over(partition_by=content).label("in_backup"),
    ).subquery()
    later = (
        select(*(entries.c[column.key] for column in content))
        .where(entries.c.id <= last_entry, entries.c.occurrence > entries.c.in_backup)
        .order_by(entries.c.id)
    )
    target.execute(audit.insert().from_select(content, later))
    target.execute(audit.delete().where(audit.c.id <= last_entry))


def _copy(
    source: Transaction,
    target: Connection,
    padding: bytes,
    progress: Progress,
    erased: Container[bytes] = (),
) -> Copied:
    """Adds to the target's audit trail and used signatures, and replaces its other tables.

    Held replies are left out, since a backup would keep their ink past its time.
    """
    tags = source.signers.tags()
    total = sum(tag not in erased for tag in tags)
    damaged: set[bytes] = set()
    done: set[bytes] = set()
    for table in schema.metadata.tables.values():
        if table is schema.held:
            continue
        if table not in (schema.audit, schema.used):
            target.execute(table.delete())
        # Entries get new ids, so that PostgreSQL's sequence stays ahead of them.
        columns = [c for c in table.c if c is not schema.audit.c.id and c.key != "padding"]
        query = select(*(c.label(c.key) for c in columns)).order_by(*table.primary_key)
        insert: Executable = INSERT_IF_UNUSED if table is schema.used else table.insert()
        if table is schema.items:
            query = query.where(table.c.kind != Kind.TEMPLATE.value)
            insert = table.insert().values(padding=padding)
        query = query.execution_options(yield_per=64 if table is schema.items else 2000)
        for batch in source.connection.execute(query).partitions():
            rows = [row._asdict() for row in batch]
            if table in (schema.signers, schema.items):
                rows = [row for row in rows if row["tag"] not in erased]
                damaged.update(row["tag"] for row in rows if _is_damaged(source, **row))
            if rows:
                target.execute(insert, rows)
            if table is schema.items:
                done.update(row["tag"] for row in rows)
                progress(len(done), total)
    return Copied(total, len(damaged), len(tags) - total)


def _is_damaged(
    source: Transaction, tag: bytes, sealed: bytes, kind: int = 0, slot: int = 0, **_: object
) -> bool:
    try:
        source.vault.open(sealed, context(tag, kind, slot))
    except Damaged:
        return True
    return False
