"""An attempt to pass as a signer, and what is remembered of earlier ones."""

import hashlib
from dataclasses import dataclass

import msgspec

from sigcapture.api.records import Action
from sigcapture.signers import policy
from sigcapture.signers.copies import Vetted
from sigcapture.store.tables.audit import RequestDigests
from sigcapture.store.till import Till
from sigverify.ink.quality import retry_reason
from sigverify.ink.signature import Ink, Signature
from sigverify.verifier import OperatingPoint, Result

_OPENING_POINTS = 16


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Attempt:
    caller: str
    signer: str
    card: str | None = None
    request_id: str | None = None
    operating_point: OperatingPoint | None = None
    device: str | None = None
    prompt: str | None = None
    supplied: Ink | None = None
    """Ink that came with the request, instead of from a pad."""
    check: bool = False
    """Audit the verdict, and change nothing else. For admins."""

    @property
    def action(self) -> Action:
        if self.check:
            return Action.CHECK
        return Action.VERIFY if self.card is None else Action.VERIFY_CARD


@dataclass(frozen=True, repr=False)
class InterimResult:
    """The result for the ink so far, worked out while the pen rests."""

    basis: object
    """All that it depends on. It is void if that has changed by the end of the capture."""
    result: Result
    vetted: Vetted | None
    """For an accept that is known to be no copy."""


def request_digests(
    till: Till, caller: str, device: str | None, request_id: str, content: object
) -> RequestDigests:
    """Each lane numbers its own sales, so an id counts only for its till, user and device."""
    named = [till.name, till.id, caller, device, policy.valid_id(request_id, "a request id")]
    return RequestDigests(_digest(named), _digest(content))


def _digest(value: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(value)).digest()


class EarlyEndGuard:
    """Keeps the early end of a capture from giving a forger free guesses.

    A capture that does not end early hints at a reject, which Clear would then keep from counting.
    So once a signature was abandoned, that signer waits the full pause until their next accept.
    """

    def __init__(self) -> None:
        self._awaiting_verdict: dict[bytes, bytes] = {}
        """By tag, the first points of a signature that could have ended early."""

    def allows(self, tag: bytes, ink: Signature) -> bool:
        if tag not in self._awaiting_verdict and (len(ink) < _OPENING_POINTS or retry_reason(ink)):
            return False
        return self._awaiting_verdict.setdefault(tag, _opening(ink)) == _opening(ink)

    def note_verdict(self, tag: bytes, ink: Ink, accepted: bool) -> None:
        awaited = self._awaiting_verdict.get(tag)
        if accepted or (isinstance(ink, Signature) and awaited == _opening(ink)):
            self._awaiting_verdict.pop(tag, None)


def _opening(ink: Signature) -> bytes:
    return _digest([ink.x[:_OPENING_POINTS].tobytes(), ink.y[:_OPENING_POINTS].tobytes()])
