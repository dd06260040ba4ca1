"""Signs audit entries, and links each to its till's entry before.

Each till has a chain of its own, so that tills do not wait for each other. It starts a new one
after a restore, which may have lost the end of the old one.
"""

import hashlib
import struct
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from sqlalchemy import Connection, select

from sigcapture.store.schema import audit
from sigcapture.store.tables.marks import Mark, MarkTable
from sigcapture.store.till import Till, signing_key
from sigcapture.store.vault import Vault

Row = Mapping[Any, Any]

# No JWS holds a zero byte, so an entry cannot pass for evidence, which the same key signs.
_PREFIX = b"sigcapture audit entry 1\0"
_signed_columns = itemgetter(
    *("time", "till", "caller", "action", "tag", "verdict", "score", "source", "reason"),
    *("request", "digest", "sale", "record", "rejections_before", "rejections", "chain", "number"),
)
_SEAL = struct.Struct("32s32s64s")
"""The hash of the entry before, the till's public key, and its signature."""
_NOTE = struct.Struct("<dq32s")
_NO_HASH = bytes(32)
_SUM_MODULUS = 2**128


class Head(NamedTuple):
    """A chain's last entry."""

    restored: float = 0.0
    """When the store had last been restored, which tells a till's chains apart."""
    number: int = 0
    hash: bytes = _NO_HASH


def _content(row: Row) -> bytes:
    return _PREFIX + msgspec.msgpack.encode(_signed_columns(row))


def entry_hash(row: Row) -> bytes:
    return hashlib.sha256(_content(row) + msgspec.msgpack.encode(row["seal"])).digest()


def previous_hash(row: Row) -> bytes:
    return bytes(_SEAL.unpack(row["seal"])[0])


def is_signed(row: Row, keys: Container[bytes]) -> bool:
    try:
        previous, key, signature = _SEAL.unpack(row["seal"])
        Ed25519PublicKey.from_public_bytes(key).verify(signature, _content(row) + previous)
    except (InvalidSignature, struct.error, TypeError):
        return False
    return key in keys


def chain_lock(vault: Vault, till: Till) -> bytes:
    return vault.digest(b"till", till.id)


class Chain:
    def __init__(
        self, connection: Connection, vault: Vault, till: Till, lock: Callable[[bytes], None]
    ) -> None:
        self.marks = MarkTable(connection, vault)
        self._connection = connection
        self._vault = vault
        self._till = till
        self._lock = lock
        self._tip: tuple[Head, bytes | None] | None = None
        self._has_grown = False

    def id(self, restored: float) -> bytes:
        return self._vault.digest(b"chain", self._till.id + struct.pack("<d", restored))[:8]

    def noted_head(self, note: bytes) -> Head:
        data = self._vault.if_authentic(note, self._till.id)
        return Head(*_NOTE.unpack(data)) if data else Head()

    def link(self, entry: dict[str, Any]) -> None:
        """Gives a new entry its chain, number and seal."""
        head, stated_key = self._last()
        key = signing_key(self._till.key_file.newest())
        public = key.public_key().public_bytes_raw()
        if public != stated_key:
            # The older ones too: they may have sealed sales during an outage.
            for own in self._till.public_keys():
                self.marks.put(Mark.KEY + own, [self._till.name])
        entry["chain"], entry["number"] = self.id(head.restored), head.number + 1
        entry["seal"] = _SEAL.pack(head.hash, public, key.sign(_content(entry) + head.hash))
        head = Head(head.restored, entry["number"], entry_hash(entry))
        self._tip, self._has_grown = (head, public), True
        value = [head.number, head.hash, public, self._till.name]
        self.marks.put(Mark.HEAD + entry["chain"], value)

    def ends_at(self, note: bytes) -> bool:
        """Whether the till has added no entry since it wrote this note. Locks its chain."""
        return self._last()[0] == self.noted_head(note)

    def _last(self) -> tuple[Head, bytes | None]:
        """The head, and the key that signed it."""
        if self._tip is None:
            self._lock(chain_lock(self._vault, self._till))
            self._tip = self._read_last()
        return self._tip

    def _read_last(self) -> tuple[Head, bytes | None]:
        """If the database was wound back, the till's note wins, and leaves a gap for all to see."""
        noted = self.noted_head(self._till.read_head())
        restored, stated = self.marks.get_two(Mark.RESTORED, Mark.HEAD + self.id(noted.restored))
        if restored and restored[0] > noted.restored:
            noted = Head(restored[0])
            stated = self.marks.get(Mark.HEAD + self.id(noted.restored))
        if stated and stated[0] >= noted.number:
            return Head(noted.restored, *stated[:2]), stated[2]
        return noted, None

    def note_commit(self) -> None:
        if self._has_grown:
            note = _NOTE.pack(*self._last()[0])
            self._till.write_head(self._vault.with_digest(note, self._till.id))

    def note_restore(self, now: float, last_entry: int) -> None:
        noted = self.noted_head(self._till.read_head()).restored
        earlier = max(noted, (self.marks.get(Mark.RESTORED) or [0.0])[0])
        self.marks.put(Mark.RESTORED, [max(float(now), earlier + 1), last_entry])

    def lock_retention(self) -> None:
        self._lock(self._vault.digest(b"retention", b""))

    def release(self, rows: Sequence[Row], before: float) -> None:
        """Notes that retention removes these entries, oldest first.

        Times and ids in the database may be false, so only what is signed excuses a gap.
        """
        keys, starts = self.marks.all(Mark.KEY), self.marks.all(Mark.START)
        chains: dict[bytes | None, list[Row]] = {}
        for row in rows:
            chains.setdefault(row["chain"], []).append(row)
        for chain, own in chains.items():
            if chain is None:
                if stated := self.marks.get(Mark.UNCHAINED):
                    self._put_sum(int.from_bytes(stated[0]) - self._sum(own))
            elif is_signed(last := own[-1], keys):
                [start] = starts.get(chain, [1])
                furthest = last["number"] + 1
                if last["time"] >= before:
                    furthest = min(furthest, start + len(own))
                self.marks.put(Mark.START + chain, [max(start, furthest)])

    def vouch_for_unchained(self) -> None:
        self._put_sum(self._sum(self._unchained()))

    def unchained_are_intact(self) -> bool:
        return self.marks.get(Mark.UNCHAINED) == [self._sum(self._unchained()).to_bytes(16)]

    def _put_sum(self, total: int) -> None:
        self.marks.put(Mark.UNCHAINED, [(total % _SUM_MODULUS).to_bytes(16)])

    def _sum(self, rows: Iterable[Row]) -> int:
        """A sum, so that retention can take entries out of it without reading the rest."""
        digests = (self._vault.digest(b"unchained", entry_hash(row)) for row in rows)
        return sum(map(int.from_bytes, digests)) % _SUM_MODULUS

    def _unchained(self) -> Iterable[Row]:
        query = select(audit).filter_by(chain=None).execution_options(yield_per=2000)
        return self._connection.execute(query).mappings()
