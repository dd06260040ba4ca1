"""Judges a signature, counts the result against the signer, and audits it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sigcapture.api.devices import Source
from sigcapture.api.records import Outcome
from sigcapture.errors import InvalidCard, InvalidRequest, SignerLocked, StoreUnavailable
from sigcapture.signers import copies, policy, references
from sigcapture.signers.attempts import Attempt, EarlyEndGuard, InterimResult, request_digests
from sigcapture.signers.cards import Cards, OpenCard
from sigcapture.signers.references import Provenance
from sigcapture.signers.settings import CurrentPolicy
from sigcapture.signers.templates import Templates
from sigcapture.signers.upkeep import Upkeep
from sigcapture.store import ink as stored_ink
from sigcapture.store.engines.database import Mode
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables.audit import RequestDigests
from sigcapture.store.tables.signers import Kind, Signer
from sigverify.ink.signature import Ink, Signature
from sigverify.verifier import OperatingPoint, Result, Template, Verdict, Verifier

_COPY = Result(Verdict.REJECT, 0.0, "a copy of a signature that was used before")
_AUDITED_REFUSALS_A_MINUTE = 10


@dataclass(frozen=True)
class Claimed:
    """Whom an attempt claims to be."""

    attempt: Attempt
    signer: Signer
    card: OpenCard | None
    point: OperatingPoint
    templates: Templates

    @property
    def basis(self) -> object:
        """Differs whenever the same ink might be judged differently."""
        template = self.card.id if self.card else self.templates.stamp(self.signer)
        return template, self.point, self.signer.fingerprints

    @property
    def verifier(self) -> Verifier[Any]:
        if self.card:
            return self.card.verifier
        return self.templates.verifier(self.signer.enrolment.verifier)


@dataclass(frozen=True)
class InterimVerifier:
    """Judges the ink so far, during a capture. Needs no store, and records nothing."""

    claimed: Claimed
    guard: EarlyEndGuard
    vet: Callable[[Signature], copies.Vetted | None]

    def is_complete(self, ink: Signature) -> bool:
        """Whether it is a whole signature that would be accepted."""
        return (
            (template := self._template()) is not None
            and self.guard.allows(self.claimed.signer.tag, ink)
            and self.claimed.verifier.is_complete(template, ink, self.claimed.point)
            and self.vet(ink) is not None
        )

    def verify(self, ink: Signature) -> InterimResult | None:
        basis = self.claimed.basis
        if (template := self._template()) is None:
            return None
        result = self.claimed.verifier.verify(template, ink, self.claimed.point)
        accepted = result.verdict is Verdict.ACCEPT
        return InterimResult(basis, result, self.vet(ink) if accepted else None)

    def _template(self) -> Template | None:
        card, signer = self.claimed.card, self.claimed.signer
        return card.template if card else self.claimed.templates.in_memory(signer)


class Verifying:
    """Call `prepare`, and `judge` unless that gave an outcome."""

    def __init__(
        self,
        store: Store,
        current: CurrentPolicy,
        templates: Templates,
        cards: Cards,
        upkeep: Upkeep,
    ) -> None:
        self._store = store
        self._policy = current
        self._templates = templates
        self._cards = cards
        self._upkeep = upkeep
        self._guard = EarlyEndGuard()
        self._minute = 0.0
        self._refusals: Counter[str] = Counter()

    def prepare(self, attempt: Attempt) -> Outcome | InterimVerifier | None:
        """Raises now what `judge` would, before the customer signs, and loads the signer's model.

        A repeated request gets its first outcome, and one that may end early a verifier.
        """
        with self._transaction(attempt, Mode.READ) as (tx, claimed):
            if first := self._first_result(tx, claimed, self._request(claimed)):
                return first
            if not attempt.check:
                policy.require_unlocked(claimed.signer, tx.now)
            may_end_early = attempt.supplied is None and not attempt.check
            interim = self.interim_verifier(tx, claimed) if may_end_early else None
        self.load_model(claimed)
        return interim

    def interim_verifier(self, tx: Transaction, claimed: Claimed) -> InterimVerifier:
        signer = claimed.signer
        if claimed.card is None and (kept := self._templates.fetch(tx, signer, Kind.FINGERPRINTS)):
            self._upkeep.build_soon(signer, kept)  # While the customer signs.
        return InterimVerifier(claimed, self._guard, copies.vetter(tx, signer))

    def load_model(self, claimed: Claimed) -> None:
        """May wait for the compiler, so call it outside any transaction."""
        if claimed.card is None:
            self._templates.verifier(claimed.signer.enrolment.verifier)

    def judge(self, attempt: Attempt, ink: Ink, source: Source) -> Outcome:
        """A replay or a check changes nothing but the audit trail, so allow them only to admins."""
        with self._transaction(attempt, Mode.WRITE) as (tx, claimed):
            # Another call may have used the request id or locked the signer since `prepare`.
            request = None if source is Source.REPLAY else self._request(claimed)
            if first := self._first_result(tx, claimed, request):
                return first
            outcome = self.decide(tx, claimed, ink, source, Provenance(tx.now))
            tx.audit.add(
                attempt.caller,
                attempt.action,
                claimed.signer,
                outcome.reason,
                source=source,
                verdict=outcome.verdict,
                score=outcome.score,
                request=request,
            )
        return outcome

    def find(self, tx: Transaction, attempt: Attempt, card: OpenCard | None = None) -> Claimed:
        """Give the attempt's `card` if it is open already."""
        card = card or self._open_card(attempt)
        signer = tx.signers.get(tx.vault.tag(attempt.signer))
        if card is None:
            signer = policy.require_enrolled(signer)
        elif (known := tx.cards.get(card.id)) and known.revoked is not None:
            raise InvalidCard(f"card {card.id} has been revoked")
        signer = signer or tx.signers.new(attempt.signer, tx.now)
        point = policy.operating_point(self._policy.settings, attempt.operating_point)
        return Claimed(attempt, signer, card, point, self._templates)

    def decide(
        self,
        tx: Transaction,
        claimed: Claimed,
        ink: Ink,
        source: Source,
        provenance: Provenance,
        interim: InterimResult | None = None,
    ) -> Outcome:
        """The caller holds the signer's lock, and audits the outcome. A refusal changes nothing."""
        attempt, signer, settings = claimed.attempt, claimed.signer, self._policy.settings
        if not attempt.check:
            policy.require_unlocked(signer, tx.now)
        if not interim or interim.basis != claimed.basis:
            result = claimed.verifier.verify(self._template(tx, claimed, ink), ink, claimed.point)
            interim = InterimResult(None, result, None)
        result = interim.result
        if source is not Source.REPLAY and not attempt.check:
            result = self._count(tx, signer, ink, interim)
            if result.confident and source is Source.PAD and not claimed.card and settings.learn:
                references.learn(tx, signer, ink, provenance)
            tx.signers.save(signer)
        return Outcome(
            verdict=result.verdict,
            score=float(result.score),
            reason=result.reason,
            source=source,
            locked_seconds=policy.locked_seconds(signer, tx.now),
            tries_left=policy.tries_left(settings, signer, tx.now),
        )

    def _template(self, tx: Transaction, claimed: Claimed, ink: Ink) -> Template:
        if claimed.card:
            return claimed.card.template
        if claimed.attempt.check:  # Archived ink may have been learned, and would meet itself.
            return self._templates.build(tx, claimed.signer, without=ink)
        return self._templates.current(tx, claimed.signer)

    def _count(self, tx: Transaction, signer: Signer, ink: Ink, interim: InterimResult) -> Result:
        """Applies a result to the signer's record. An accepted copy becomes a reject."""
        result, vetted = interim.result, interim.vetted
        if result.verdict is Verdict.ACCEPT and not copies.remember(tx, signer, ink, vetted):
            result = _COPY
        if result.verdict is Verdict.REJECT:
            policy.count_rejection(self._policy.settings, signer, tx.now)
        elif result.verdict is Verdict.ACCEPT:
            policy.clear_rejections(signer)
            signer.active = tx.now
        if result.verdict is not Verdict.RETRY:
            self._guard.note_verdict(signer.tag, ink, accepted=result.verdict is Verdict.ACCEPT)
        return result

    def _request(self, claimed: Claimed) -> RequestDigests | None:
        attempt = claimed.attempt
        if attempt.request_id is None or attempt.check:
            return None
        content = [
            claimed.signer.tag,
            claimed.card.id if claimed.card else claimed.signer.enrolment.time,
            claimed.point,
            attempt.prompt,
            None if attempt.supplied is None else stored_ink.pack([attempt.supplied]),
        ]
        lane = self._store.till, attempt.caller, attempt.device
        return request_digests(*lane, attempt.request_id, content)

    def _first_result(
        self, tx: Transaction, claimed: Claimed, request: RequestDigests | None
    ) -> Outcome | None:
        settings, signer = self._policy.settings, claimed.signer
        if not (request and (entry := tx.audit.of_request(request, settings.request_seconds))):
            return None
        if not tx.audit.answers(entry, request):
            raise InvalidRequest(
                "that request id was already used, with another signer, enrolment, card, prompt,"
                " operating point or signature; give each request an id of its own"
            )
        rejected = entry["verdict"] == Verdict.REJECT
        return Outcome(
            verdict=Verdict(entry["verdict"]),
            score=entry["score"],
            reason=entry["reason"],
            source=Source(entry["source"]),
            locked_seconds=policy.locked_seconds(signer, tx.now) if rejected else 0.0,
            repeated=True,
            tries_left=policy.tries_left(settings, signer, tx.now),
        )

    def _open_card(self, attempt: Attempt) -> OpenCard | None:
        return None if attempt.card is None else self._cards.open(attempt.signer, attempt.card)

    @contextmanager
    def _transaction(self, attempt: Attempt, mode: Mode) -> Iterator[tuple[Transaction, Claimed]]:
        """Audits a refusal for a lock or a bad card."""
        policy.valid_id(attempt.signer)
        policy.operating_point(self._policy.settings, attempt.operating_point)
        try:
            card = self._open_card(attempt)
            with self._store.signer_transaction(attempt.signer, mode) as (tx, _):
                yield tx, self.find(tx, attempt, card)
        except (SignerLocked, InvalidCard) as refusal:
            self._audit_refusal(attempt, refusal)
            raise

    def _audit_refusal(self, attempt: Attempt, refusal: Exception) -> None:
        """Refused calls cost nothing to make, so a flood of them could push out the audit trail."""
        if (minute := self._store.clock() // 60) != self._minute:
            self._minute, self._refusals = minute, Counter()
        self._refusals[attempt.caller] += 1
        if self._refusals[attempt.caller] > _AUDITED_REFUSALS_A_MINUTE:
            return
        with (
            suppress(StoreUnavailable),
            self._store.signer_transaction(attempt.signer) as (tx, tag),
        ):
            tx.audit.add(attempt.caller, attempt.action, tag, f"refused: {refusal}")
