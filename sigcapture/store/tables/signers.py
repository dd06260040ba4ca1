"""A signer's row and the items that belong to it. Seals what goes in, and opens what comes out."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

import msgspec
from sqlalchemy import Connection, Select, bindparam, func, select, text

from sigcapture.store.schema import erasures, held, items, signers, used
from sigcapture.store.vault import Damaged, Vault, key_of


class Kind(IntEnum):
    """What an item holds."""

    REFERENCES = 1
    LEARNED = 2
    TEMPLATE = 3
    FINGERPRINTS = 4
    CONFIRMED = 5


class Enrolment(msgspec.Struct, frozen=True):
    """The sealed part of a signer's row. Fields may be added, with defaults."""

    signer: str
    time: float
    references: int = 0
    """Enrolled and confirmed ones."""
    verifier: str | None = None
    revision: int = 0
    """Rises with each change to the references."""
    consent: str | None = None
    hold: bool = False
    lock: tuple[int, float] | None = None
    """`rejections` and `locked_until`. Their plain columns only serve queries."""
    archive: bytes | None = None
    """A digest of the files that they were imported from."""
    used: bytes | None = None
    """A checksum of their rows in `used`. None until this release has added one."""


@dataclass(slots=True)
class Signer:
    tag: bytes
    enrolment: Enrolment
    active: float
    """The time of the last enrolment or accept."""
    rejections: int = 0
    locked_until: float = 0.0
    fingerprints: int = 0
    """How many were ever kept."""
    learned: int = 0
    """How many signatures were learned since enrolment."""
    visible_tag: bytes | None = None
    rejections_before: int = 0
    """As this transaction found them."""

    def amend(self, **fields: object) -> None:
        self.enrolment = msgspec.structs.replace(self.enrolment, **fields)


# Unicode's default-ignorable characters outside category Cf, and the blank Braille pattern.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible_form(name: str) -> str:
    """The same for ids that differ only by outer spaces, invisible characters or Unicode form."""
    visible = "".join(c for c in _INVISIBLE.sub("", name) if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", visible).strip()


def pseudonym(tag: bytes) -> str:
    return tag[:8].hex()


def context(tag: bytes, kind: int = 0, slot: int = 0) -> bytes:
    """Binds a sealed value of `signers` or `items` to its signer and its place."""
    return b"%b/%d/%d" % (tag, kind, slot)


_INDEX_BATCH = 1000
_ENROLMENT = msgspec.msgpack.Decoder(Enrolment)
_PLAIN_COLUMNS = [column.key for column in signers.c if column.key not in ("tag", "sealed")]
_SIGNER = select(signers).where(signers.c.tag == bindparam("of_tag"))
_SEALED_IDS = select(signers.c.tag, signers.c.sealed).order_by(signers.c.tag)
_UPDATE_SIGNER = signers.update().where(signers.c.tag == bindparam("of_tag"))
_OF_KINDS = (items.c.tag == bindparam("of_tag")) & items.c.kind.in_(bindparam("of_kinds"))
_ITEMS = select(items.c.kind, items.c.slot, items.c.sealed).where(_OF_KINDS)
_ITEMS = _ITEMS.execution_options(large_values=True)
_DELETE_ITEMS = items.delete().where(_OF_KINDS)
# Both engines take ON CONFLICT, but SQLAlchemy has a construct only for each alone.
_PUT_ITEM = text(
    "INSERT INTO items (tag, kind, slot, padding, sealed)"
    " VALUES (:tag, :kind, :slot, :padding, :sealed)"
    " ON CONFLICT (tag, kind, slot) DO UPDATE SET sealed = excluded.sealed"
)
_LOOKALIKE = select(signers.c.tag).where(signers.c.visible_tag == bindparam("of_tag"))
_ERASURE = select(erasures).where(
    erasures.c.tag == bindparam("of_tag"), erasures.c.time >= bindparam("since")
)


class SignerTables:
    def __init__(self, connection: Connection, vault: Vault, padding: bytes) -> None:
        self._connection = connection
        self._execute = connection.execute
        self._vault = vault
        self._padding = padding
        self._read_ahead: dict[tuple[bytes, Kind], dict[int, bytes]] = {}
        self.tag = vault.tag

    def get(self, tag: bytes) -> Signer | None:
        if not (row := self._execute(_SIGNER, {"of_tag": tag}).first()):
            return None
        _, sealed, *plain = row
        signer = Signer(tag, self.open_enrolment(tag, sealed), *plain)
        if signer.enrolment.lock:
            signer.rejections, signer.locked_until = signer.enrolment.lock
        signer.rejections_before = signer.rejections
        return signer

    def open_enrolment(self, tag: bytes, sealed: bytes) -> Enrolment:
        return _ENROLMENT.decode(self._vault.open(sealed, context(tag)))

    def new(self, name: str, now: float) -> Signer:
        """Not in the table until it is saved."""
        tag = self.tag(name)
        return Signer(tag, Enrolment(name, now), now, visible_tag=self.visible_tag(name))

    def save(self, signer: Signer) -> None:
        signer.amend(lock=(signer.rejections, signer.locked_until))
        sealed = self._vault.seal(msgspec.msgpack.encode(signer.enrolment), context(signer.tag))
        values = {key: getattr(signer, key) for key in _PLAIN_COLUMNS} | {"sealed": sealed}
        if not self._execute(_UPDATE_SIGNER, {"of_tag": signer.tag, **values}).rowcount:
            self._execute(signers.insert(), {"tag": signer.tag, **values})

    def delete(self, tag: bytes) -> bool:
        """False if there was nothing to delete."""
        deletions = (table.delete().filter_by(tag=tag) for table in (signers, items, used, held))
        return sum(self._execute(deletion).rowcount for deletion in deletions) > 0

    def note_erasure(self, tag: bytes, time: float) -> None:
        if not self._execute(select(erasures).filter_by(tag=tag, time=time)).first():
            self._execute(erasures.insert().values(tag=tag, time=time))

    def was_erased(self, tag: bytes, since: float) -> bool:
        return self._execute(_ERASURE, {"of_tag": tag, "since": since}).first() is not None

    def seal_old_locks(self) -> None:
        """Release 0.2 kept them only in their columns."""
        rejected = select(signers.c.tag).where(signers.c.rejections > 0)
        for tag in self._connection.scalars(rejected).all():
            with suppress(Damaged):
                if signer := self.get(tag):
                    self.save(signer)

    def with_altered_lock(self) -> Iterator[bytes]:
        query = _SEALED_IDS.add_columns(signers.c.rejections, signers.c.locked_until)
        with self._execute(query.execution_options(yield_per=2000)) as rows:
            for tag, sealed, *columns in rows:
                with suppress(Damaged):
                    if self.open_enrolment(tag, sealed).lock not in (None, tuple(columns)):
                        yield tag

    def count(self) -> int:
        return self._execute(select(func.count()).select_from(signers)).scalar_one()

    def tags(self) -> Sequence[bytes]:
        return self._connection.scalars(select(signers.c.tag).order_by(signers.c.tag)).all()

    def names(self, query: Select[bytes, bytes] = _SEALED_IDS) -> Iterator[str]:
        """In order of their tags. A damaged row is left out, so that it does not hide the rest."""
        return (enrolment.signer for enrolment in self._enrolments(query))

    def enrolments(self, names: Sequence[str]) -> dict[str, Enrolment]:
        """By id, of those that are stored and not damaged."""
        query = _SEALED_IDS.where(signers.c.tag.in_(list(map(self.tag, names))))
        return {enrolment.signer: enrolment for enrolment in self._enrolments(query)}

    def on_hold(self) -> list[str]:
        return [each.signer for each in self._enrolments(_SEALED_IDS) if each.hold]

    def _enrolments(self, query: Select[bytes, bytes]) -> Iterator[Enrolment]:
        for tag, sealed in self._execute(query).all():
            with suppress(Damaged):
                yield self.open_enrolment(tag, sealed)

    def visible_tag(self, name: str) -> bytes:
        return self.tag(visible_form(name))

    def lookalike(self, name: str) -> Signer | None:
        tag = self._connection.scalar(_LOOKALIKE, {"of_tag": self.visible_tag(name)})
        return self.get(tag) if tag else None

    def index_old_ids(self) -> bool:
        """Lets `lookalike` find a batch of signers from release 0.2. True if there may be more."""
        names = list(self.names(_SEALED_IDS.filter_by(visible_tag=None).limit(_INDEX_BATCH)))
        for name in names:
            values = {"of_tag": self.tag(name), "visible_tag": self.visible_tag(name)}
            self._execute(_UPDATE_SIGNER, values)
        return bool(names)

    def inactive(self, before: float, only: bytes | None = None) -> dict[bytes, float]:
        """When each was last active, by tag. A lock-out counts as activity."""
        query = select(signers.c.tag, signers.c.active)
        query = query.where(signers.c.active < before, signers.c.locked_until < before)
        rows = self._execute(query.filter_by(tag=only) if only else query)
        return {row.tag: row.active for row in rows}

    def set_active(self, tag: bytes, time: float) -> None:
        self._execute(_UPDATE_SIGNER, {"of_tag": tag, "active": time})

    def items(self, tag: bytes, kind: Kind) -> dict[int, bytes]:
        """By slot."""
        return self.items_of(tag, kind)[0]

    def items_of(self, tag: bytes, *kinds: Kind) -> list[dict[int, bytes]]:
        """The same for each of several kinds, in one query."""
        self.read_ahead(tag, *kinds)
        found = [(kind, self._read_ahead.pop((tag, kind))) for kind in kinds]
        return [
            {
                slot: self._vault.open(sealed, context(tag, kind, slot))
                for slot, sealed in slots.items()
            }
            for kind, slots in found
        ]

    def read_ahead(self, tag: bytes, *kinds: Kind) -> None:
        """One query in place of the next for each of these kinds. Write no item in between."""
        if missing := [kind for kind in kinds if (tag, kind) not in self._read_ahead]:
            rows = self._execute(_ITEMS, {"of_tag": tag, "of_kinds": list(map(int, missing))}).all()
            for kind in missing:
                self._read_ahead[tag, kind] = {r.slot: r.sealed for r in rows if r.kind == kind}

    def put_item(self, tag: bytes, kind: Kind, slot: int, data: bytes) -> None:
        sealed = self._vault.seal(data, context(tag, kind, slot))
        row = {"tag": tag, "kind": kind.value, "slot": slot, "padding": self._padding}
        self._execute(_PUT_ITEM, {**row, "sealed": sealed})

    def delete_items(self, tag: bytes, *kinds: Kind) -> None:
        self._execute(_DELETE_ITEMS, {"of_tag": tag, "of_kinds": [kind.value for kind in kinds]})

    def reseal(self, tag: bytes) -> bool:
        """Brings all that is sealed of a signer under the current key. False if it already was."""
        changed = False
        row = self._execute(_SIGNER, {"of_tag": tag}).first()
        if row and key_of(row.sealed) != self._vault.key_id and (signer := self.get(tag)):
            self.save(signer)
            changed = True
        query = select(items.c.kind, items.c.slot, items.c.sealed).filter_by(tag=tag)
        for kind, slot, sealed in self._execute(query).all():
            if key_of(sealed) != self._vault.key_id:
                data = self._vault.open(sealed, context(tag, kind, slot))
                self.put_item(tag, Kind(kind), slot, data)
                changed = True
        return changed
