"""One attempt to pass as a signer, inside the transaction that holds that signer."""

from dataclasses import dataclass
from typing import Any

import msgspec

from sigcapture.errors import InvalidCard, InvalidRequest, NoSuchSigner
from sigcapture.samples import Source
from sigcapture.signers import cards, policy, presented, templates
from sigcapture.signers.audit import Trail
from sigcapture.signers.records import Action, Outcome, PolicySettings
from sigcapture.signers.tables import Signer, Tables
from sigverify.signature import Ink
from sigverify.verifier import OperatingPoint, Result, Template, Verdict, Verifier

_PRESENTED_AGAIN = Result(Verdict.REJECT, 0.0, "a replay of a signature that was used before")


@dataclass(frozen=True, slots=True, repr=False)
class Claim:
    caller: str
    signer: str
    request_id: str | None
    card: str | None
    operating_point: OperatingPoint | None

    @property
    def action(self) -> Action:
        return Action.VERIFY if self.card is None else Action.VERIFY_CARD


def require_known(row: Signer | None) -> Signer:
    if row is None:
        raise NoSuchSigner("nobody is enrolled under that id")
    return row


def require_enrolled(row: Signer | None) -> Signer:
    if not (row := require_known(row)).enrolment.references:
        raise NoSuchSigner("that signer has no references here, only a card")
    return row


class Attempt:
    def __init__(
        self,
        claim: Claim,
        tag: bytes,
        tables: Tables,
        trail: Trail,
        settings: PolicySettings,
        verifiers: templates.Verifiers,
        card: cards.OpenCard | None,
    ) -> None:
        self._tag = tag
        self.stale = False
        """The signer's template wants rebuilding."""
        self._claim = claim
        self._tables = tables
        self._trail = trail
        self._settings = settings
        self._verifiers = verifiers
        self._card = card
        self._point = policy.operating_point(settings, claim.operating_point)
        row = tables.signer(tag)
        if card is None:
            self._row = require_enrolled(row)
        else:
            self._row = row or tables.new_signer(claim.signer, trail.now)
        self._request = None
        if claim.request_id is not None:
            policy.check_id(claim.request_id, "a request id")
            # Tills and callers count by themselves, and a new enrolment inherits no answers.
            scope = [trail.till, claim.caller, tag, self._row.enrolment.time, claim.request_id]
            self._request = tables.vault.digest(b"request", msgspec.msgpack.encode(scope))

    def first_result(self, supplied: bytes | None = None) -> Outcome | None:
        """`supplied` is the digest of ink that came with the call."""
        seconds = self._settings.request_seconds
        if not (self._request and (answer := self._trail.answer(self._request, seconds))):
            return None
        outcome, digest = answer
        if supplied not in (None, digest):
            raise InvalidRequest("that request id was already used for another signature")
        if outcome.verdict is not Verdict.REJECT:
            return outcome
        locked = policy.locked_seconds(self._row, self._trail.now)
        return msgspec.structs.replace(outcome, locked_seconds=locked)

    def check(self) -> Outcome | None:
        if not (first := self.first_result()):
            self.stale = self.admit()[1] is None
        return first

    def admit(self) -> tuple[Verifier[Any], Template | None]:
        """The verifier to judge with, and the template unless it needs rebuilding."""
        if (card := self._card) is None:
            policy.require_unlocked(self._row, self._trail.now)
            verifier = self._verifiers.ready(self._row.enrolment.verifier)
            return verifier, self._verifiers.template(self._tables, self._row, verifier)
        if (known := self._tables.card(card.id)) and known[1]:
            raise InvalidCard(f"card {card.id} has been revoked")
        policy.require_unlocked(self._row, self._trail.now)
        return card.verifier, card.template

    def judge(self, ink: Ink, source: Source) -> Outcome:
        tables, row, replay = self._tables, self._row, source is Source.REPLAY
        digest = presented.digest(tables, self._tag, ink)
        if not replay and (first := self.first_result(digest if source is Source.CALLER else None)):
            return first
        verifier, template = self.admit()
        if template is None:
            template = templates.rebuild(tables, row, verifier)
        result = verifier.verify(template, ink, self._point)
        if not replay:
            result = self._settle(result, ink, digest, source)
        outcome = Outcome(
            verdict=result.verdict,
            score=float(result.score),
            reason=result.reason,
            source=source,
            locked_seconds=policy.locked_seconds(row, self._trail.now),
        )
        request = None if replay else self._request
        self._trail.add(
            self._claim.caller,
            self._claim.action,
            self._tag,
            outcome=outcome,
            request=request,
            digest=request and digest,
        )
        return outcome

    def _settle(self, result: Result, ink: Ink, digest: bytes, source: Source) -> Result:
        tables, row = self._tables, self._row
        if result.verdict is Verdict.ACCEPT and not presented.remember(tables, row, ink, digest):
            result = _PRESENTED_AGAIN
        if result.verdict is Verdict.REJECT:
            policy.count_rejection(self._settings, row, self._trail.now)
        elif result.verdict is Verdict.ACCEPT:
            policy.forgive(row)
            row.active = self._trail.now
            from_pad = source is Source.PAD and self._card is None
            if result.confident and from_pad and self._settings.learn:
                templates.learn(tables, row, ink)
                self.stale = True
        tables.save(row)
        return result
