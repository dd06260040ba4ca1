"""Judges a sale's signature if it can, and seals and records it whether or not it could."""

import time
from contextlib import suppress

import msgspec

from sigcapture.api.devices import Source
from sigcapture.api.messages import Sign, Signed
from sigcapture.api.records import SaleVerdict, Unverified
from sigcapture.errors import (
    ConfigurationError,
    EnrollmentRefused,
    InvalidCard,
    InvalidRequest,
    NoSuchSigner,
    PermissionDenied,
    SignerLocked,
    StoreUnavailable,
)
from sigcapture.evidence import record
from sigcapture.signers import policy
from sigcapture.signers.attempts import Attempt, request_digests
from sigcapture.signers.references import Provenance
from sigcapture.signers.sales import replies
from sigcapture.signers.sales.draft import Draft
from sigcapture.signers.sales.pending import CapturedSale, PendingSale
from sigcapture.signers.sales.replies import Decision, Reply
from sigcapture.signers.sales.sealing import Sealer
from sigcapture.signers.settings import CurrentPolicy
from sigcapture.signers.upkeep import Upkeep
from sigcapture.signers.verifying import Claimed, Verifying
from sigcapture.store.engines.database import Mode
from sigcapture.store.outbox import Outbox
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables.audit import RequestDigests, Sale
from sigverify.errors import SigverifyError
from sigverify.ink.document import SignatureDocument
from sigverify.ink.quality import retry_reason
from sigverify.ink.signature import Signature

_GUEST = Unverified.GUEST, "no signer was named"
_OUTAGES = StoreUnavailable, ConfigurationError
_CAUSES: dict[type[Exception], Unverified] = {
    NoSuchSigner: Unverified.NOT_ENROLLED,
    SignerLocked: Unverified.LOCKED,
    InvalidCard: Unverified.INVALID_CARD,
    EnrollmentRefused: Unverified.CANNOT_JUDGE,
    SigverifyError: Unverified.CANNOT_JUDGE,
    PermissionDenied: Unverified.CANNOT_JUDGE,  # A reload has ruled out the operating point.
}
_REFUSALS = tuple(_CAUSES)


class _AlreadyQueued(Exception):
    """Rolls back a transaction for which nobody waits any more."""


class Signing:
    """Call `begin`, `look_up` and `complete`; stop as soon as the sale has a first reply."""

    def __init__(
        self,
        store: Store,
        current: CurrentPolicy,
        verifying: Verifying,
        sealer: Sealer,
        outbox: Outbox,
        upkeep: Upkeep,
    ) -> None:
        self._store = store
        self._policy = current
        self._verifying = verifying
        self._sealer = sealer
        self._outbox = outbox
        self._upkeep = upkeep

    def begin(self, asked: Sign, caller: str) -> PendingSale:
        """Raises for a wrong request. Does not use the store."""
        policy.valid_id(asked.sale, "a sale's reference")
        policy.operating_point(self._policy.settings, asked.operating_point)
        if asked.signer is None and asked.card is not None:
            raise InvalidRequest("a card needs its holder's id as `signer`")
        digest = asked.document_sha256 and asked.document_sha256.lower()
        asked = msgspec.structs.replace(asked, document_sha256=digest)
        attempt = request = None
        if asked.signer is not None:
            attempt = Attempt(
                caller=caller,
                signer=policy.valid_id(asked.signer),
                card=asked.card,
                operating_point=asked.operating_point,
            )
        if asked.request_id is not None:
            content = msgspec.structs.replace(
                asked, timeout=None, idle_timeout=None, capture_id=None
            )
            lane = self._store.till, caller, asked.device
            request = request_digests(*lane, asked.request_id, content)
        pending = PendingSale(asked, caller, attempt, request)
        pending.first = self._first_in_outbox(pending)
        return pending

    def look_up(self, pending: PendingSale) -> None:
        """Finds the first reply, or else the signer. Raises only for a request id that clashes."""
        if not (pending.attempt or pending.request):
            return
        started, interim, note = time.monotonic(), None, self._store.till.read_head()
        with suppress(*_OUTAGES, *_REFUSALS):
            with self._store.transaction(Mode.READ) as tx, suppress(*_REFUSALS):
                pending.first = self._first_in_store(tx, pending)
                pending.searched_to = None if pending.first else note
                if pending.attempt and not pending.first:
                    claimed = self._verifying.find(tx, pending.attempt)
                    policy.require_unlocked(claimed.signer, tx.now)
                    interim = self._verifying.interim_verifier(tx, claimed)
            pending.look_up_seconds = time.monotonic() - started
            if interim:
                self._verifying.load_model(interim.claimed)
                pending.interim = interim

    def draft_reply(self, pending: PendingSale, signature: Signature) -> None:
        """Does now, for the ink so far, what `complete` need not do again if no more comes."""
        pending.draft = self._draft(pending, signature)

    def _draft(self, pending: PendingSale, signature: Signature) -> Draft:
        draft = Draft(signature, pending.asked.format, self._sealer)
        if pending.draft and pending.draft.packed == draft.packed:
            return pending.draft
        if pending.interim:
            with suppress(SigverifyError):
                draft.interim_result = pending.interim.verify(signature)
        if not retry_reason(signature):
            draft.rendered()
            draft.picture_and_ink()
        return draft

    def complete(self, captured: CapturedSale) -> Signed | str | None:
        """The reply; or, with nothing recorded, why the customer should sign again.

        None, with nothing recorded, if somebody else has taken the right to record the sale.
        """
        pending = captured.pending
        # Before the transaction, which holds locks and one of a pooler's few sessions.
        draft = self._draft(pending, captured.signature)
        has_right = False
        try:
            with self._store.sale_transaction(pending.asked.signer) as tx:
                result = self._record(tx, captured, draft)
                if not (has_right := captured.take_right_to_record()):
                    raise _AlreadyQueued
        except _AlreadyQueued:
            return None
        except _OUTAGES as outage:
            if not (has_right or captured.take_right_to_record()):
                return None
            # A commit that failed may have been stored all the same, so name its record.
            doubt = f"; this replaces record {draft.id}, if the store has it" if has_right else ""
            return self.complete_without_store(captured, f"{outage}{doubt}")
        self._upkeep.expire_reply_of(tx.now)
        return result

    def complete_without_store(self, captured: CapturedSale, reason: str) -> Signed | str:
        """As `complete`, through the outbox. The caller has taken the right to record the sale."""
        pending = captured.pending
        cause = (Unverified.STORE_UNAVAILABLE, reason) if pending.attempt else _GUEST
        decision = _unverified(captured.signature, *cause)
        if decision.verdict is SaleVerdict.RETRY and captured.may_ask_again:
            return decision.reason
        # Under a new id, since the store may have taken the first just before it failed.
        draft = Draft(captured.signature, pending.asked.format, self._sealer)
        sale, signed = self._seal(captured, draft, decision, None, self._store.clock())
        self._outbox.add(sale)
        self._upkeep.drain_soon()
        return signed

    def _record(self, tx: Transaction, captured: CapturedSale, draft: Draft) -> Signed | str:
        # The store may have been down at `look_up`, or another call may have used the id since.
        # Request ids are a till's own, so that call would have added to this till's audit chain.
        note = captured.pending.searched_to
        is_new = note is not None and tx.chain.ends_at(note)
        if not is_new and (first := self._first_in_store(tx, captured.pending)):
            return first
        decision, judged = self._decide(tx, captured, draft)
        if decision.verdict is SaleVerdict.RETRY and captured.may_ask_again:
            return decision.reason
        sale, signed = self._seal(captured, draft, decision, judged, tx.now)
        tx.add_sale(sale, judged.signer if judged else None)
        return signed

    def _decide(
        self, tx: Transaction, captured: CapturedSale, draft: Draft
    ) -> tuple[Decision, Claimed | None]:
        """Also gives whom the ink was compared with, if anybody."""
        attempt, signature = captured.pending.attempt, draft.signature
        if attempt is None:
            return _unverified(signature, *_GUEST), None
        provenance = Provenance(tx.now, captured.pending.asked.sale, draft.id)
        try:
            claimed = self._verifying.find(tx, attempt)
            outcome = self._verifying.decide(
                tx, claimed, signature, captured.device.source, provenance, draft.interim_result
            )
        except _REFUSALS as refusal:
            return _refused(signature, refusal), None
        decision = Decision(
            verdict=SaleVerdict(outcome.verdict),
            reason=outcome.reason,
            score=outcome.score,
            locked_seconds=outcome.locked_seconds,
            tries_left=outcome.tries_left,
        )
        return decision, claimed

    def _seal(
        self,
        captured: CapturedSale,
        draft: Draft,
        decision: Decision,
        judged: Claimed | None,
        now: float,
    ) -> tuple[Sale, Signed]:
        pending, device, asked = captured.pending, captured.device, captured.pending.asked
        if problem := (rendered := draft.rendered()).problem:
            decision = msgspec.structs.replace(decision, reason=f"{decision.reason}; {problem}")
        evidence = None
        if decision.verdict is not SaleVerdict.RETRY:
            evidence = self._sealer.seal(self._unsealed(captured, draft, decision, judged, now))
        is_replay = device.source is Source.REPLAY
        reply = Reply(
            time=now,
            request=None if is_replay else pending.request,
            sale=asked.sale,
            signer=asked.signer,
            by_card=asked.card is not None and decision.cause is not Unverified.INVALID_CARD,
            ink=draft.packed,
            file=rendered.file,
            device=device.id,
            source=device.source,
            decision=decision,
            id=draft.id if evidence else None,
            evidence=evidence,
        )
        is_held = not is_replay and (evidence or pending.request)
        sale = Sale(
            time=now,
            caller=pending.caller,
            signer=asked.signer,
            sale=asked.sale,
            record=reply.id,
            verdict=decision.verdict,
            score=decision.score,
            source=device.source,
            reason=decision.reason,
            request=reply.request,
            reply_id=_reply_id(reply.id, now, pending.request),
            reply=replies.pack(reply) if is_held else None,
        )
        return sale, reply.signed(rendered.document, repeated=False)

    def _unsealed(
        self,
        captured: CapturedSale,
        draft: Draft,
        decision: Decision,
        judged: Claimed | None,
        now: float,
    ) -> record.SaleRecord:
        pending, asked = captured.pending, captured.pending.asked
        picture, ink = draft.picture_and_ink()
        return record.SaleRecord(
            id=draft.id,
            time=record.rfc3339(now),
            till=self._store.till.name,
            caller=pending.caller,
            device=captured.device.id,
            source=captured.device.source,
            sale=asked.sale,
            terms=asked.terms,
            terms_shown=pending.terms_shown,
            document_sha256=asked.document_sha256,
            signer=asked.signer,
            verdict=decision.verdict,
            score=decision.score,
            operating_point=judged.point if judged else None,
            model=judged.verifier.model_id if judged else None,
            picture=picture,
            ink=ink,
        )

    def _first_in_outbox(self, pending: PendingSale) -> Signed | None:
        if not (pending.request and (sale := self._outbox.find(pending.request))):
            return None
        seconds = self._policy.settings.request_seconds
        reply = replies.unless_expired(sale.reply, self._store.clock(), seconds)
        return _repeat(reply, pending.request) if reply else None

    def _first_in_store(self, tx: Transaction, pending: PendingSale) -> Signed | None:
        request, seconds = pending.request, self._policy.settings.request_seconds
        if not (request and (entry := tx.audit.of_request(request, seconds))):
            return None
        data = tx.held.get(_reply_id(entry["record"], entry["time"], request))
        if not (reply := replies.unless_expired(data, tx.now, seconds)):
            raise InvalidRequest(
                "that request id was already used, and no reply of Sign is held for it;"
                " give each request an id of its own"
            )
        first = _repeat(reply, request)
        if pending.attempt and reply.by_card and first.verdict is SaleVerdict.ACCEPT:
            try:
                self._verifying.find(tx, pending.attempt)
            except InvalidCard as error:
                raise InvalidRequest(f"that request id was already used, and {error}") from None
        return first


def _reply_id(record_id: str | None, time: float, request: RequestDigests | None) -> str:
    """A retry has no record to name its reply."""
    return record_id or f"{time!r} {request.id.hex() if request else ''}"


def _repeat(reply: Reply, request: RequestDigests) -> Signed:
    if reply.request != request:
        raise InvalidRequest(
            "that request id was already used, with another sale, signer, card, terms, document,"
            " format, prompt or operating point; give each request an id of its own"
        )
    return reply.signed(SignatureDocument.of(reply.signature()), repeated=True)


def _refused(signature: Signature, refusal: Exception) -> Decision:
    cause = next(cause for kind, cause in _CAUSES.items() if isinstance(refusal, kind))
    decision = _unverified(signature, cause, str(refusal))
    if isinstance(refusal, SignerLocked):
        return msgspec.structs.replace(decision, locked_seconds=refusal.seconds, tries_left=0)
    return decision


def _unverified(signature: Signature, cause: Unverified, reason: str) -> Decision:
    if fault := retry_reason(signature):
        return Decision(verdict=SaleVerdict.RETRY, reason=fault)
    return Decision(verdict=SaleVerdict.UNVERIFIED, cause=cause, reason=reason)
