"""Finds edits in the database to the audit trail, locks, revocations, erasures and used ink."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain as joined
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select, true

from sigcapture.api.records import Action, AuditCheck, AuditProblem
from sigcapture.store.schema import audit, cards, erasures
from sigcapture.store.tables.chain import Chain, Head, Row, entry_hash, is_signed, previous_hash
from sigcapture.store.tables.marks import Mark
from sigcapture.store.tables.signers import SignerTables, pseudonym
from sigcapture.store.tables.used import UsedTable
from sigcapture.store.vault import Damaged
from sigverify.wording import counted

_MAX_PROBLEMS = 100
_ENTRIES_A_STATEMENT = 50_000


class _Trail:
    """Reads the trail in ranges of ids: a server that is long over a statement seems to be down."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._ranges: list[ColumnElement[bool]] = []
        rest: ColumnElement[bool] = true()
        end = select(audit.c.id).order_by(audit.c.id).offset(_ENTRIES_A_STATEMENT - 1).limit(1)
        while (last := connection.scalar(end.where(rest))) is not None:
            self._ranges.append(rest & (audit.c.id <= last))
            rest = audit.c.id > last
        self._ranges.append(rest)
        self.sizes: Counter[bytes | None] = Counter()
        self.first_entries: dict[bytes | None, int] = {}
        chains = select(audit.c.chain, func.count(), func.min(audit.c.id)).group_by(audit.c.chain)
        for name, size, first in self.rows(chains):
            self.sizes[name] += size
            self.first_entries.setdefault(name, first)

    def rows(self, query: Select[*tuple[Any, ...]]) -> Iterator[Any]:
        for ids in self._ranges:
            yield from self.connection.execute(query.where(ids)).all()


def check(
    connection: Connection, chain: Chain, signers: SignerTables, used: UsedTable, note: bytes
) -> AuditCheck:
    """Read the till's `note` before the transaction begins, or it may be ahead of it."""
    restored, last_restored_entry = chain.marks.get(Mark.RESTORED) or (0.0, 0)
    noted = chain.noted_head(note)
    trail = _Trail(connection)
    found = joined(
        _chain_problems(trail, chain, noted if noted.restored >= restored else Head()),
        _lock_problems(trail, signers, last_restored_entry),
        _card_problems(trail, last_restored_entry),
        _erasure_problems(trail, last_restored_entry),
        _used_problems(used),
    )
    problems = list(islice(found, _MAX_PROBLEMS))
    entries, unchained = trail.sizes.total(), trail.sizes[None]
    return AuditCheck(valid=not problems, entries=entries, unchained=unchained, problems=problems)


def _chain_problems(trail: _Trail, chain: Chain, noted: Head) -> Iterator[AuditProblem]:
    if not chain.unchained_are_intact():
        yield AuditProblem("entries outside the chain were changed, removed or inserted")
    keys, starts = chain.marks.all(Mark.KEY), chain.marks.all(Mark.START)
    heads = {name: Head(0.0, *value[:2]) for name, value in chain.marks.all(Mark.HEAD).items()}
    own = chain.id(noted.restored)
    if noted.number > heads.get(own, Head()).number:
        heads[own] = noted
    for name in trail.first_entries.keys() - {None, *heads}:
        problem = "it belongs to no known chain: it was inserted, or its chain's head was removed"
        yield AuditProblem(problem, trail.first_entries[name])
    for name, head in heads.items():
        query = select(audit).filter_by(chain=name).order_by(audit.c.number.desc(), audit.c.id)
        with trail.connection.execute(query.execution_options(yield_per=2000)) as rows:
            columns = list(rows.keys())
            # Dictionaries are several times quicker to read than SQLAlchemy's mappings.
            entries = (dict(zip(columns, row, strict=True)) for row in rows)
            yield from _walk(entries, head, starts.get(name, [1])[0], keys)


def _walk(
    newest_first: Iterable[Row], head: Head, start: int, keys: Container[bytes]
) -> Iterator[AuditProblem]:
    """An entry is sound if a sound one holds its hash, so few signatures need checking."""
    number, expected, later, changed = head.number, head.hash, None, 0
    for row in newest_first:
        linked = entry_hash(row) == expected
        if not (linked and later) and not is_signed(row, keys):
            changed += 1
            yield AuditProblem("it was changed or inserted", row["id"])
            continue
        if row["number"] < start:  # Retention passed it by, for its date in the future.
            continue
        if row["number"] > number or (row["number"] == number and not linked):
            yield AuditProblem("it was inserted: the chain has no place for it", row["id"])
            continue
        if (missing := number - row["number"] - changed) > 0:
            yield _gap(missing, later)
        if later and row["id"] > later:
            yield AuditProblem("it was moved out of order", row["id"])
        number, expected, later, changed = row["number"] - 1, previous_hash(row), row["id"], 0
    if (missing := number - start + 1 - changed) > 0:
        yield _gap(missing, later)


def _gap(missing: int, later: int | None) -> AuditProblem:
    entries = "1 entry was" if missing == 1 else f"{missing:,} entries were"
    where = "before it" if later else "from the end of a till's chain"
    return AuditProblem(f"{entries} removed {where}", later)


def _lock_problems(trail: _Trail, signers: SignerTables, after: int) -> Iterator[AuditProblem]:
    """A signer's count is sealed, but an earlier copy of their row can be put back."""
    columns = audit.c.id, audit.c.tag, audit.c.rejections_before, audit.c.rejections
    query = select(*columns).where(audit.c.id > after, audit.c.rejections.is_not(None))
    counts: dict[bytes, tuple[int, int]] = {}
    for entry, tag, before, rejections in trail.rows(query.order_by(audit.c.id)):
        last, count = counts.pop(tag, (0, 0))
        if count and before is not None and before != count:
            yield _lifted(tag, count, last)
        if rejections and isinstance(rejections, int) and isinstance(tag, bytes):
            counts[tag] = entry, rejections
    for tag, (last, count) in counts.items():
        with suppress(Damaged):  # Nobody passes as such a signer.
            if not (signer := signers.get(tag)) or signer.rejections != count:
                yield _lifted(tag, count, last)
    for tag in signers.with_altered_lock():
        yield AuditProblem(f"the lock of signer {pseudonym(tag)} was edited, to no effect")


def _lifted(tag: bytes, count: int, entry: int) -> AuditProblem:
    rejections = counted(count, "rejection")
    problem = f"signer {pseudonym(tag)} had {rejections} here, which nobody is recorded to clear"
    return AuditProblem(problem, entry)


def _card_problems(trail: _Trail, after: int) -> Iterator[AuditProblem]:
    ids = trail.connection.scalars(select(cards.c.id).where(cards.c.revoked.is_not(None)))
    revoked = {f"card {card}" for card in ids}
    query = select(audit.c.id, audit.c.reason).filter_by(action=Action.REVOKE_CARD.value)
    for entry, card in trail.rows(query.where(audit.c.id > after)):
        if card not in revoked:
            yield AuditProblem(f"the revocation of {card} was undone", entry)


def _erasure_problems(trail: _Trail, after: int) -> Iterator[AuditProblem]:
    noted = select(erasures).where(erasures.c.tag == audit.c.tag).exists()
    query = select(audit.c.id).filter_by(action=Action.ERASE.value)
    for (entry,) in trail.rows(query.where(audit.c.id > after, audit.c.chain.is_not(None), ~noted)):
        yield AuditProblem("this erasure was forgotten, so a restore could undo it", entry)


def _used_problems(used: UsedTable) -> Iterator[AuditProblem]:
    for tag in used.altered():
        yield AuditProblem(f"the list of signatures that signer {pseudonym(tag)} used was edited")
