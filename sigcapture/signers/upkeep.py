"""Work that no customer should wait for: new templates, expiry, retention and scrubbing."""

import math
import threading
from contextlib import suppress

from sigcapture.errors import EnrollmentRefused, StoreUnavailable
from sigcapture.signers import templates
from sigcapture.signers.database import Access
from sigcapture.signers.records import Action, StoreSettings
from sigcapture.signers.store import Progress, Store
from sigcapture.signers.vault import Damaged

DAY = 86_400
_SWEEP_SECONDS = 3600


def refresh(store: Store, verifiers: templates.Verifiers, tag: bytes) -> bool:
    """Rebuilds this signer's template if it is stale, and says whether it was."""
    with store.tables(Access.WRITE) as tables:
        tables.transaction.lock(tag)
        try:
            if not (row := tables.signer(tag)) or not row.enrolment.references:
                return False
            verifier = verifiers[row.enrolment.verifier]
            if stale := templates.stored(tables, row, verifier) is None:
                templates.rebuild(tables, row, verifier)
        except Damaged as error:
            raise EnrollmentRefused(str(error)) from None
        return stale


def refresh_all(
    store: Store, verifiers: templates.Verifiers, progress: Progress
) -> tuple[int, int]:
    """Returns how many templates were rebuilt, and how many could not be."""
    store.open(create=False)
    with store.tables(Access.READ) as tables:
        tags = tables.tags()
    rebuilt = failed = 0
    for done, tag in enumerate(tags, 1):
        try:
            rebuilt += refresh(store, verifiers, tag)
        except EnrollmentRefused:
            failed += 1
        store.database.let_others_write()
        progress(done, len(tags))
    return rebuilt, failed


class Upkeep:
    def __init__(
        self, store: Store, settings: StoreSettings, verifiers: templates.Verifiers
    ) -> None:
        self._store = store
        self._settings = settings
        self._verifiers = verifiers
        self._stale: set[bytes] = set()
        self._unscrubbed = True  # The last daemon may have been killed in the middle of an erasure.
        self._swept = -math.inf
        self._running = threading.Lock()

    def rebuild_soon(self, tag: bytes) -> None:
        self._stale.add(tag)

    def scrub_soon(self) -> None:
        self._unscrubbed = True

    def scrub(self) -> None:
        """A long reader, such as a backup, or a full disk puts this off until the next run."""
        self._unscrubbed = False
        done = False
        with suppress(StoreUnavailable):
            done = self._store.database.scrub()
        if not done:
            self.scrub_soon()

    def run(self) -> None:
        with self._running:
            while self._stale:
                with suppress(EnrollmentRefused):  # The signer's next attempt reports it.
                    refresh(self._store, self._verifiers, self._stale.pop())
            if abs((now := self._store.clock()) - self._swept) >= _SWEEP_SECONDS:
                if self._settings.expire_days is not None:
                    self._expire(now - self._settings.expire_days * DAY)
                self._trim_audit()
                self._swept = now
            if self._unscrubbed:
                self.scrub()

    def _expire(self, before: float) -> None:
        with self._store.tables(Access.READ) as tables:
            inactive = tables.inactive(before)
        for tag in inactive:
            with self._store.tables(Access.WRITE) as tables:
                tables.transaction.lock(tag)
                if tables.is_inactive(tag, before):
                    tables.erase(tag)
                    self._verifiers.forget(tag)
                    self._store.trail(tables).add("sigcapture", Action.EXPIRE, tag)
            self.scrub_soon()

    def _trim_audit(self) -> None:
        more = True
        while more:
            with self._store.tables(Access.WRITE) as tables:
                trail = self._store.trail(tables)
                more = trail.trim(self._settings.audit_days * DAY, self._settings.audit_entries)
