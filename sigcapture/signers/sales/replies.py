"""A sale's reply in the form that the store holds for `policy.request_seconds`."""

import msgspec

from sigcapture.api.devices import Source
from sigcapture.api.messages import Signed
from sigcapture.api.records import Confirmed, SaleVerdict, Unverified
from sigcapture.evidence import packing
from sigcapture.store import ink as stored_ink
from sigcapture.store.tables.audit import RequestDigests
from sigverify.ink.document import SignatureDocument
from sigverify.ink.signature import Signature, require_dynamics


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    verdict: SaleVerdict
    reason: str
    cause: Unverified | None = None
    score: float | None = None
    locked_seconds: float = 0.0
    tries_left: int | None = None


class Reply(msgspec.Struct, kw_only=True):
    """Fields may be added, with defaults."""

    time: float
    request: RequestDigests | None
    sale: str
    signer: str | None
    by_card: bool
    ink: bytes
    file: bytes | None
    device: str
    source: Source
    decision: Decision
    id: str | None
    evidence: str | None
    confirmation: Confirmed | None = None

    def signature(self) -> Signature:
        return require_dynamics(stored_ink.unpack(self.ink)[0])

    def signed(self, document: SignatureDocument, repeated: bool) -> Signed:
        return Signed(
            signature=document,
            file=self.file,
            device=self.device,
            source=self.source,
            repeated=repeated,
            id=self.id,
            evidence=self.evidence,
            **msgspec.structs.asdict(self.decision),
        )

    def __repr__(self) -> str:
        return f"<Reply {self.id}>"


class _Stored(msgspec.Struct):
    reply: Reply
    """Without its evidence, which is most of what a sale writes."""
    evidence: packing.PackedEvidence | None


_DECODER = msgspec.msgpack.Decoder(_Stored)


def pack(reply: Reply) -> bytes:
    evidence = packing.pack(reply.evidence) if reply.evidence else None
    return msgspec.msgpack.encode(_Stored(msgspec.structs.replace(reply, evidence=None), evidence))


def unless_expired(data: bytes | None, now: float, seconds: float) -> Reply | None:
    stored = _DECODER.decode(data) if data else None
    if not stored or abs(now - stored.reply.time) >= seconds:
        return None
    if stored.evidence:
        stored.reply.evidence = packing.unpack(stored.evidence)
    return stored.reply
