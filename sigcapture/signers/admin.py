"""What administrators do with stored signers and the audit trail."""

import math
import unicodedata
from bisect import bisect_right
from contextlib import suppress
from typing import NamedTuple

from sigcapture.api.messages import Exported, References
from sigcapture.api.records import (
    Action,
    AuditCheck,
    AuditEntry,
    Origin,
    Reference,
    SignerSummary,
    StoreHealth,
)
from sigcapture.errors import ConfigurationError, InvalidRequest, StoreUnavailable
from sigcapture.signers import policy, references
from sigcapture.signers.enrolling import summary
from sigcapture.signers.references import Kept
from sigcapture.signers.sales import replies
from sigcapture.signers.settings import CurrentPolicy
from sigcapture.signers.templates import UNUSABLE, Templates
from sigcapture.signers.upkeep import Upkeep
from sigcapture.store.engines.database import Mode
from sigcapture.store.outbox import Outbox
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables import checking
from sigcapture.store.tables.audit import AuditFilter
from sigcapture.store.tables.signers import Signer
from sigcapture.store.vault import Damaged
from sigverify.formats import encode_whole

_LISTING_SECONDS = 60
_QUICK_COUNT = 10_000
_SLOW_COUNT_SECONDS = 600


class _Listing(NamedTuple):
    time: float
    names: list[str]
    """Sorted."""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class Admin:
    def __init__(
        self,
        store: Store,
        current: CurrentPolicy,
        templates: Templates,
        outbox: Outbox,
        upkeep: Upkeep,
    ) -> None:
        self._store = store
        self._policy = current
        self._templates = templates
        self._outbox = outbox
        self._upkeep = upkeep
        self._listing: _Listing | None = None
        self._count, self._counted_at = 0, -math.inf

    def signers(
        self, after: str | None = None, limit: int = 100, search: str | None = None
    ) -> list[SignerSummary]:
        """In order of code points. A page shorter than `limit` is the last."""
        wanted, page = _folded(search or ""), []
        with self._store.transaction(Mode.READ) as tx:
            listing = self._listing
            # Decrypting every id is slow, so later pages and searches reuse that work for a while.
            if (
                listing is None
                or abs(tx.now - listing.time) > _LISTING_SECONDS
                or (after is None and not (wanted and tx.signers.count() == len(listing.names)))
            ):
                listing = _Listing(tx.now, sorted(tx.signers.names()))
            names = listing.names
            for index in range(0 if after is None else bisect_right(names, after), len(names)):
                if wanted not in _folded(names[index]):
                    continue
                if signer := tx.signers.get(tx.vault.tag(names[index])):
                    page.append(summary(tx, signer))
                if len(page) == limit:
                    break
        self._listing = listing if wanted or len(page) == limit else None
        return page

    def unlock(self, name: str, *, caller: str) -> None:
        with self._store.signer_transaction(policy.valid_id(name)) as (tx, tag):
            policy.clear_rejections(signer := policy.require_known(tx.signers.get(tag)))
            tx.signers.save(signer)
            tx.audit.add(caller, Action.UNLOCK, signer)

    def hold(self, name: str, hold: bool, *, caller: str) -> None:
        with self._store.signer_transaction(policy.valid_id(name)) as (tx, tag):
            (signer := policy.require_known(tx.signers.get(tag))).amend(hold=hold)
            tx.signers.save(signer)
            tx.audit.add(caller, Action.HOLD if hold else Action.RELEASE, signer)

    def references(self, name: str) -> References:
        with self._store.signer_transaction(policy.valid_id(name), Mode.READ) as (tx, tag):
            signer = policy.require_known(tx.signers.get(tag))
            kept, summarised = references.load(tx, signer), summary(tx, signer)
        return References(self._described(signer, kept), summarised)

    def _described(self, signer: Signer | None, kept: list[Kept]) -> list[Reference]:
        variants: dict[Kept, int | None] = {}
        if signer and kept:
            with suppress(*UNUSABLE):
                variants = self._templates.variants(signer, kept)
        return [each.described(variants.get(each)) for each in kept]

    def remove_reference(self, name: str, reference_id: str, *, caller: str) -> None:
        with self._store.signer_transaction(policy.valid_id(name)) as (tx, tag):
            policy.require_no_hold(signer := policy.require_enrolled(tx.signers.get(tag)))
            kept = references.load(tx, signer)
            if not (unwanted := next((each for each in kept if each.id == reference_id), None)):
                raise InvalidRequest("that signer has no reference with that id")
            kept.remove(unwanted)
            if all(each.origin is Origin.LEARNED for each in kept):
                raise InvalidRequest(
                    "that is the signer's last reference; erase the signer instead"
                )
            references.save(tx, signer, kept)
            tx.signers.save(signer)
            tx.audit.add(caller, Action.REMOVE_REFERENCE, signer, f"{unwanted.origin} reference")
        self._templates.forget(tag)
        self._upkeep.scrub()

    def export(self, name: str, *, caller: str) -> Exported:
        """Also for somebody who is not enrolled, but named in a sale whose reply is held."""
        self._outbox.drain()
        seconds = self._policy.settings.request_seconds
        with self._store.signer_transaction(policy.valid_id(name)) as (tx, tag):
            signer, reply_ids = tx.signers.get(tag), tx.held.ids(tag)
            if not reply_ids:
                policy.require_known(signer)
            kept = references.load(tx, signer) if signer else []
            held = [replies.unless_expired(tx.held.get(id), tx.now, seconds) for id in reply_ids]
            summarised = summary(tx, signer) if signer else None
            tx.audit.add(caller, Action.EXPORT, tag)
            entries = tx.audit.entries(AuditFilter(signer=name), None)
        records = [record for reply in held if reply for record in (reply, reply.confirmation)]
        return Exported(
            files=[encode_whole(each.ink) for each in kept],
            learned=len(references.inks(kept, Origin.LEARNED)),
            references=self._described(signer, kept),
            summary=summarised,
            audit=entries,
            evidence=[record.evidence for record in records if record and record.evidence],
        )

    def erase(self, name: str, *, caller: str) -> None:
        """Also revokes the signer's cards, and works on a damaged record."""
        self._outbox.drain()
        with self._store.signer_transaction(policy.valid_id(name)) as (tx, tag):
            with suppress(Damaged):
                policy.require_no_hold(tx.signers.get(tag))
            live_cards = tx.cards.live_ids(tag)
            if not tx.signers.delete(tag) and not live_cards:
                policy.require_known(None)
            for card_id in live_cards:
                tx.cards.revoke(tag, card_id, tx.now)
            tx.signers.note_erasure(tag, tx.now)
            tx.audit.add(caller, Action.ERASE, tag)
        self._listing = None
        self._templates.forget(tag)
        self._upkeep.scrub()

    def audit(self, wanted: AuditFilter, limit: int = 100) -> list[AuditEntry]:
        """Newest first. For the next page, give the last entry's id as `before`."""
        for what in "signer", "sale", "till":
            if (text := getattr(wanted, what)) is not None:
                policy.valid_id(text, f"`{what}`")
        self._drain_if_writable()
        with self._store.transaction(Mode.READ) as tx:
            return tx.audit.entries(wanted, limit)

    def check_audit(self) -> AuditCheck:
        self._drain_if_writable()
        note = self._store.till.read_head()
        with self._store.transaction(Mode.READ) as tx:
            return checking.check(tx.connection, tx.chain, tx.signers, tx.used, note)

    def _drain_if_writable(self) -> None:
        with suppress(StoreUnavailable):  # A full disk can still be read.
            self._outbox.drain()

    def health(self) -> StoreHealth:
        engine = self._store.database.engine.name
        try:
            with self._store.transaction(Mode.READ) as tx:
                return StoreHealth(engine=engine, available=True, signers=self._count_signers(tx))
        except (StoreUnavailable, ConfigurationError) as error:
            return StoreHealth(engine=engine, available=False, reason=str(error))

    def _count_signers(self, tx: Transaction) -> int:
        """A count reads the whole table, and every till of a chain is asked for it often."""
        if self._count <= _QUICK_COUNT or abs(tx.now - self._counted_at) >= _SLOW_COUNT_SECONDS:
            self._count, self._counted_at = tx.signers.count(), tx.now
        return self._count
