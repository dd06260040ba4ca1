"""A signer's stored signatures, and where each came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from sigcapture.api.records import Origin, Reference
from sigcapture.store import ink as stored_ink
from sigcapture.store.store import Transaction
from sigcapture.store.tables.signers import Kind, Signer
from sigcapture.store.vault import Damaged
from sigverify.ink.signature import Ink
from sigverify.verifier import MAX_LEARNED

KINDS = Kind.REFERENCES, Kind.CONFIRMED, Kind.LEARNED


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    time: float | None = None
    sale: str | None = None
    record: str | None = None
    by: str | None = None


@dataclass(frozen=True, eq=False)
class Kept:
    ink: Ink
    origin: Origin
    provenance: Provenance

    @property
    def id(self) -> str:
        return hashlib.sha256(stored_ink.identity(self.ink)).hexdigest()[:12]

    def described(self, variant: int | None) -> Reference:
        facts = msgspec.structs.asdict(self.provenance)
        return Reference(id=self.id, origin=self.origin, variant=variant, **facts)


class _Stored(msgspec.Struct):
    inks: bytes
    provenances: list[Provenance]


# Release 0.2 stored a bare list of inks.
_DECODER = msgspec.msgpack.Decoder(_Stored | list[msgspec.Raw])


def inks(kept: Sequence[Kept], origin: Origin) -> list[Ink]:
    return [each.ink for each in kept if each.origin is origin]


def load(tx: Transaction, signer: Signer) -> list[Kept]:
    """Enrolled, then confirmed, then learned; each oldest first."""
    kept = []
    *vouched, slots = tx.signers.items_of(signer.tag, *KINDS)
    for items, origin in zip(vouched, (Origin.ENROLLED, Origin.CONFIRMED), strict=True):
        for data in items.values():
            kept += _unpack(data, origin, signer.enrolment.time)
    if len(kept) < signer.enrolment.references:
        raise Damaged("its references are missing")
    for slot in sorted(slots, key=lambda slot: (slot - signer.learned) % MAX_LEARNED):
        kept += _unpack(slots[slot], Origin.LEARNED, None)
    return kept


def save(tx: Transaction, signer: Signer, kept: Sequence[Kept]) -> None:
    """Replaces them all, which leaves the template stale. The caller saves the signer."""
    enrolled = [each for each in kept if each.origin is Origin.ENROLLED]
    confirmed = [each for each in kept if each.origin is Origin.CONFIRMED]
    tx.signers.delete_items(signer.tag, Kind.CONFIRMED, Kind.LEARNED, Kind.TEMPLATE)
    tx.signers.put_item(signer.tag, Kind.REFERENCES, 0, _pack(enrolled))
    if confirmed:
        tx.signers.put_item(signer.tag, Kind.CONFIRMED, 0, _pack(confirmed))
    signer.learned = 0
    for each in kept:
        if each.origin is Origin.LEARNED:
            learn(tx, signer, each.ink, each.provenance)
    signer.amend(references=len(enrolled) + len(confirmed), revision=signer.enrolment.revision + 1)


def learn(tx: Transaction, signer: Signer, ink: Ink, provenance: Provenance) -> None:
    """Leaves the template stale, so that the customer does not wait for a new one."""
    data = _pack([Kept(ink, Origin.LEARNED, provenance)])
    tx.signers.put_item(signer.tag, Kind.LEARNED, signer.learned % MAX_LEARNED, data)
    signer.learned += 1


def _pack(kept: Sequence[Kept]) -> bytes:
    packed = stored_ink.pack([each.ink for each in kept])
    return msgspec.msgpack.encode(_Stored(packed, [each.provenance for each in kept]))


def _unpack(data: bytes, origin: Origin, time: float | None) -> list[Kept]:
    if isinstance(stored := _DECODER.decode(data), list):
        stored = _Stored(data, [Provenance(time)] * len(stored))
    pairs = zip(stored_ink.unpack(stored.inks), stored.provenances, strict=True)
    return [Kept(ink, origin, provenance) for ink, provenance in pairs]
