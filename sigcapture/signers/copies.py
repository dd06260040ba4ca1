"""Remembers a signer's references and accepts, so that no copy of them passes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sigcapture.store import ink as stored_ink
from sigcapture.store.store import Transaction
from sigcapture.store.tables.signers import Kind, Signer
from sigverify.ink import copies
from sigverify.ink.signature import Ink, Signature

# Exact copies are known for ever, by a digest. Altered ones are known by fingerprints, which are
# kept in a ring of slots, so that an accept rewrites only one.
_SLOTS = 16
_FINGERPRINTS_A_SLOT = 16


class Vetted(NamedTuple):
    """The fingerprint of ink that is no copy, and the slots with which it was compared."""

    fingerprint: bytes
    slots: dict[int, bytes]


def remember(tx: Transaction, signer: Signer, ink: Ink, vetted: Vetted | None = None) -> bool:
    """False, with nothing written, if this is a copy of ink remembered before.

    Give `vetted` only if the signer has gained no fingerprint since `vetter` read them.
    """
    digest = _digest(tx, signer, ink)
    if not isinstance(ink, Signature):
        return tx.used.add(signer, digest)
    vetted = vetted or vetter(tx, signer)(ink)
    if not vetted or not tx.used.add(signer, digest):
        return False
    _add_fingerprints(tx, signer, vetted.slots, [vetted.fingerprint])
    return True


def remember_all(
    tx: Transaction, signer: Signer, inks: Sequence[Ink], fingerprints: Sequence[bytes]
) -> None:
    """For references, among which the verifier has found no copies."""
    tx.used.add_all(signer, [_digest(tx, signer, ink) for ink in inks])
    slots = tx.signers.items(signer.tag, Kind.FINGERPRINTS) if signer.fingerprints else {}
    # A second print of one signature would make its copies look like a steady hand.
    known = b"".join(slots.values())
    _add_fingerprints(tx, signer, slots, [new for new in fingerprints if new not in known])


def _digest(tx: Transaction, signer: Signer, ink: Ink) -> bytes:
    return tx.vault.digest(b"ink", signer.tag + stored_ink.identity(ink))


def _add_fingerprints(
    tx: Transaction, signer: Signer, slots: dict[int, bytes], fingerprints: Sequence[bytes]
) -> None:
    changed: dict[int, bytes] = {}
    for fingerprint in fingerprints:
        filled_slots, place = divmod(signer.fingerprints, _FINGERPRINTS_A_SLOT)
        slot = filled_slots % _SLOTS
        earlier = changed.get(slot, slots.get(slot, b""))
        changed[slot] = earlier[: place * len(fingerprint)] + fingerprint
        signer.fingerprints += 1
    for slot, data in changed.items():
        # A value that keeps its size is overwritten in place, which dirties fewer pages.
        padded = data.ljust(_FINGERPRINTS_A_SLOT * copies.FINGERPRINT_BYTES, b"\0")
        tx.signers.put_item(signer.tag, Kind.FINGERPRINTS, slot, padded)


def vetter(tx: Transaction, signer: Signer) -> Callable[[Signature], Vetted | None]:
    """Gives None for a copy of what is remembered now. Outlives `tx`."""
    slots = tx.signers.items(signer.tag, Kind.FINGERPRINTS)

    def vet(ink: Signature) -> Vetted | None:
        is_known = copies.is_copy(ink, slots.values())
        return None if is_known else Vetted(copies.fingerprint(ink), slots)

    return vet


def is_copy(ink: Ink | None, original: Ink) -> bool:
    if not (isinstance(ink, Signature) and isinstance(original, Signature)):
        return False
    return copies.is_copy(ink, [copies.fingerprint(original)])
