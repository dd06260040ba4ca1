"""A person vouches for a sale's customer, whose signature then becomes a reference."""

from collections import Counter

import msgspec

from sigcapture.api.messages import MAX_TEXT, Confirm
from sigcapture.api.records import Action, Confirmed, Origin, SaleVerdict
from sigcapture.errors import InvalidRequest, NoSuchSale
from sigcapture.evidence import record
from sigcapture.signers import copies, enrolling, policy, references
from sigcapture.signers.references import Kept, Provenance
from sigcapture.signers.sales import replies
from sigcapture.signers.sales.replies import Reply
from sigcapture.signers.sales.sealing import Sealer
from sigcapture.signers.settings import CurrentPolicy
from sigcapture.signers.templates import Templates
from sigcapture.signers.upkeep import Upkeep
from sigcapture.store.engines.database import Mode
from sigcapture.store.outbox import Outbox
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables.signers import Signer
from sigverify.verifier import MAX_REFERENCES


class Confirming:
    def __init__(
        self,
        store: Store,
        current: CurrentPolicy,
        templates: Templates,
        sealer: Sealer,
        outbox: Outbox,
        upkeep: Upkeep,
    ) -> None:
        self._store = store
        self._policy = current
        self._templates = templates
        self._sealer = sealer
        self._outbox = outbox
        self._upkeep = upkeep

    def confirm(self, asked: Confirm, caller: str) -> Confirmed:
        _require_valid(asked)
        self._outbox.drain()
        with self._store.transaction(Mode.READ) as tx:
            name = self._reply(tx, asked.id).signer
        if name is not None:
            self._templates.verifier(enrolling.check_id(self._store, name).enrolment.verifier)
        with self._store.signer_transaction(name or asked.id) as (tx, _):
            reply = self._reply(tx, asked.id)
            if reply.confirmation:
                return _repeat(reply.confirmation, asked)
            signer, enrolled, variant = None, False, None
            if name is not None:
                signer = enrolling.existing_or_new(tx, name)
                enrolled, variant = self._vouch_for(tx, signer, reply, asked)
            elif asked.consent is not None:
                raise InvalidRequest("that was a guest's sale, so there is nobody to enrol")
            reply.confirmation = confirmed = Confirmed(
                id=(record_id := record.new_id()),
                evidence=self._evidence(record_id, reply, asked, caller, tx.now),
                signer=name,
                enrolled=enrolled,
                references=signer.enrolment.references if signer else 0,
                variant=variant,
            )
            tx.held.update(asked.id, replies.pack(reply))
            reason = f"{asked.by} confirmed {asked.id}: {' '.join(asked.reason.split())}"
            tx.audit.add(caller, Action.CONFIRM, signer, reason, sale=reply.sale, record=record_id)
        if signer:
            self._upkeep.scrub_soon()  # An old reference may have made way.
        return confirmed

    def _reply(self, tx: Transaction, record_id: str) -> Reply:
        seconds = self._policy.settings.request_seconds
        reply = replies.unless_expired(tx.held.get(record_id), tx.now, seconds)
        if not (reply and reply.id):
            raise NoSuchSale(
                f"no sale is held under that id; one from a pad can be confirmed for {seconds:g} s"
            )
        return reply

    def _vouch_for(
        self, tx: Transaction, signer: Signer, reply: Reply, asked: Confirm
    ) -> tuple[bool, int | None]:
        """Whether this enrolled the signer, and the signature's variant."""
        ink, is_new, variant = reply.signature(), not signer.enrolment.references, None
        if is_new and asked.consent is None and not reply.by_card:
            raise InvalidRequest("this enrols a new signer, which needs their `consent`")
        # An accept was remembered when it was judged. A card's holder may prefer to store nothing.
        is_fresh = reply.decision.verdict is SaleVerdict.ACCEPT or copies.remember(tx, signer, ink)
        if adds := is_fresh and not (is_new and asked.consent is None):
            if is_new:
                self._templates.verifier(signer.enrolment.verifier).enroll([], [], [ink])
                signer.amend(time=tx.now)
            new = Kept(ink, Origin.CONFIRMED, Provenance(tx.now, reply.sale, reply.id, asked.by))
            variant = self._add(tx, signer, new)
            signer.amend(consent=signer.enrolment.consent or asked.consent)
        policy.clear_rejections(signer)
        signer.active = tx.now
        tx.signers.save(signer)
        return is_new and adds, variant

    def _add(self, tx: Transaction, signer: Signer, new: Kept) -> int | None:
        kept = [each for each in references.load(tx, signer) if each.id != new.id]
        if signer.enrolment.references >= MAX_REFERENCES:
            if signer.enrolment.hold:
                return None
            kept.remove(_least_needed(self._templates.variants(signer, kept)))
        references.save(tx, signer, [*kept, new])
        return self._templates.variants(signer, [*kept, new])[new]

    def _evidence(
        self, record_id: str, reply: Reply, asked: Confirm, caller: str, now: float
    ) -> str:
        return self._sealer.seal(
            record.ConfirmationRecord(
                id=record_id,
                time=record.rfc3339(now),
                till=self._store.till.name,
                caller=caller,
                sale=reply.sale,
                signer=reply.signer,
                confirms=asked.id,
                confirms_sha256=record.digest(reply.evidence or ""),
                by=asked.by,
                reason=asked.reason,
                consent=asked.consent,
            )
        )


def _require_valid(asked: Confirm) -> None:
    policy.valid_id(asked.id, "`id`")
    policy.valid_id(asked.by, "`by`")
    policy.valid_id(" ".join(asked.reason.split()), "`reason`", MAX_TEXT)
    if asked.consent is not None:
        policy.valid_id(asked.consent, "`consent`")


def _repeat(first: Confirmed, asked: Confirm) -> Confirmed:
    sealed = record.read_unchecked(first.evidence).record
    assert isinstance(sealed, record.ConfirmationRecord)
    if (sealed.by, sealed.reason, sealed.consent) != (asked.by, asked.reason, asked.consent):
        raise InvalidRequest(f"that sale was already confirmed, by {sealed.by}")
    return msgspec.structs.replace(first, repeated=True)


def _least_needed(variants: dict[Kept, int | None]) -> Kept:
    """The oldest reference that the model leaves out, or else the oldest of the largest variant."""
    sizes = Counter(variants.values())
    return max(variants, key=lambda each: (variants[each] is None, sizes[variants[each]]))
