"""A sale from its request until its reply."""

import threading
from dataclasses import dataclass, field

from sigcapture.api.devices import Device
from sigcapture.api.messages import Sign, Signed
from sigcapture.signers.attempts import Attempt
from sigcapture.signers.sales.draft import Draft
from sigcapture.signers.verifying import InterimVerifier
from sigcapture.store.tables.audit import RequestDigests
from sigverify.ink.signature import Signature


@dataclass(repr=False)
class PendingSale:
    asked: Sign
    caller: str
    attempt: Attempt | None
    """None for a guest."""
    request: RequestDigests | None
    first: Signed | None = None
    """The reply that the same request had before."""
    searched_to: bytes | None = None
    """The till's note of its last audit entry, from before the store had no such request."""
    look_up_seconds: float | None = None
    """How long the store took to answer before the capture. None unless it has answered."""
    interim: InterimVerifier | None = None
    draft: Draft | None = None
    terms_shown: bool = False

    def is_complete(self, ink: Signature) -> bool:
        return self.interim is not None and self.interim.is_complete(ink)


@dataclass(frozen=True, repr=False)
class CapturedSale:
    pending: PendingSale
    signature: Signature
    device: Device
    may_ask_again: bool
    _taken: threading.Lock = field(default_factory=threading.Lock)

    def take_right_to_record(self) -> bool:
        """True only once, so that a store that answers late does not record a queued sale too."""
        return self._taken.acquire(blocking=False)
