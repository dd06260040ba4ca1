"""Work that no customer should wait for: templates, queued sales, expiry and scrubbing."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sigcapture.api.records import Action
from sigcapture.errors import SigcaptureError, StoreUnavailable
from sigcapture.signers.references import Kept
from sigcapture.signers.settings import CurrentPolicy
from sigcapture.signers.templates import UNUSABLE, Templates
from sigcapture.store.engines.database import Mode
from sigcapture.store.outbox import Outbox
from sigcapture.store.store import Store, Transaction
from sigcapture.store.tables.signers import Signer
from sigcapture.store.vault import Damaged

log = logging.getLogger(__name__)

DAY = 86_400
_SWEEP_SECONDS = 3600
_CLOCK_LEAP = 31 * DAY
_ENTRIES_AT_A_WRONG_TIME = 1000
_DRAIN_RETRY = 2.0
_REPLIES_INTERVAL = 60.0


class Upkeep:
    def __init__(
        self, store: Store, templates: Templates, current: CurrentPolicy, outbox: Outbox
    ) -> None:
        self._policy = current
        self._outbox = outbox
        self._replies_due = -math.inf
        """When queued sales and held replies next need a look, by the store's clock."""
        self._store = store
        self._templates = templates
        self._to_build: dict[bytes, tuple[Signer, list[Kept]]] = {}
        self._unscrubbed = True  # The last daemon may have been killed in the middle of an erasure.
        self._last_sweep = -math.inf
        self._running = threading.Lock()

    def build_soon(self, signer: Signer, kept: list[Kept]) -> None:
        self._to_build[signer.tag] = signer, kept

    def drain_soon(self) -> None:
        self._look_at_replies(self._store.clock() + _DRAIN_RETRY)

    def expire_reply_of(self, time: float) -> None:
        self._look_at_replies(time + self._policy.settings.request_seconds)

    def _look_at_replies(self, time: float) -> None:
        self._replies_due = min(self._replies_due, time)

    def seconds_until_due(self) -> float:
        """Until work that must not wait for the next customer. Infinite if there is none."""
        left = self._replies_due - self._store.clock()
        # Longer than any wait that was asked for: the clock was set back, or the policy changed.
        return 0.0 if _longest_wait(self._policy) < left < math.inf else max(left, 0.0)

    def scrub_soon(self) -> None:
        self._unscrubbed = True

    def scrub(self) -> None:
        """A long reader, such as a backup, or a full disk puts this off until the next run."""
        self._unscrubbed = False
        if not self._store.database.scrub():
            self.scrub_soon()

    def is_due(self) -> bool:
        """Whether `run` has work. Never blocks."""
        pending = bool(self._to_build) or self._unscrubbed
        return pending or self._sweep_is_due() or not self.seconds_until_due()

    def _sweep_is_due(self) -> bool:
        return abs(self._store.clock() - self._last_sweep) >= _SWEEP_SECONDS

    def run(self) -> None:
        """Does whatever is due, and never raises. Call it at start and after activity."""
        with self._running:
            while self._to_build:
                # The signer's next attempt reports an unusable record.
                with _logged("rebuilding a template"), suppress(*UNUSABLE):
                    self._templates.prepare(*self._to_build.popitem()[1])
            with _logged("queued sales and held replies"):
                if not self.seconds_until_due():
                    self._tend_replies()
            with _logged("expiry and retention"):
                if self._sweep_is_due():
                    self._sweep()
            with _logged("overwriting erased records"):
                if self._unscrubbed:
                    self.scrub()

    def _tend_replies(self) -> None:
        seconds, now = self._policy.settings.request_seconds, self._store.clock()
        # A busy till deletes replies in batches, a little late.
        soonest = now + min(_REPLIES_INTERVAL, seconds / 10)
        self._replies_due = math.inf
        try:
            self._outbox.expire(now, seconds)
            self._outbox.drain()
            with self._store.transaction(Mode.WRITE) as tx:
                expired, oldest = tx.held.expire(tx.now, seconds), tx.held.oldest_time()
        except Exception:
            wait = _DRAIN_RETRY if len(self._outbox) else _REPLIES_INTERVAL
            self._look_at_replies(self._store.clock() + wait)
            raise
        if expired:
            self.scrub_soon()
        if oldest is not None:
            self._look_at_replies(max(min(oldest, now) + seconds, soonest))

    def _sweep(self) -> None:
        with self._store.transaction(Mode.READ) as tx:
            started, earlier = tx.now, tx.audit.last_time(until=tx.now - DAY)
        # A clock that has leapt ahead must hold for a day before anything is erased by it.
        now = earlier if earlier is not None and started - earlier > _CLOCK_LEAP else started
        if (days := self._store.settings.expire_days) is not None:
            self._expire(now - days * DAY)
        self._trim_audit(now - self._store.settings.audit_days * DAY)
        self._last_sweep = started

    def _expire(self, before: float) -> None:
        with self._store.transaction(Mode.READ) as tx:
            inactive = tx.signers.inactive(before)
        for tag in inactive:
            with self._store.transaction(Mode.WRITE) as tx:
                tx.lock(tag)
                if (stated := tx.signers.inactive(before, only=tag).get(tag)) is None:
                    continue
                if _is_on_hold(tx, tag):
                    continue
                # If the clock was behind at their last visit, earlier entries have later times.
                active = tx.audit.latest_time_before(tag, stated, _ENTRIES_AT_A_WRONG_TIME)
                if active is not None and active >= before:
                    tx.signers.set_active(tag, active)
                    continue
                tx.signers.delete(tag)
                tx.audit.add("sigcapture", Action.EXPIRE, tag)
            self._templates.forget(tag)
            self.scrub_soon()
            self._store.database.let_others_write()

    def _trim_audit(self, before: float) -> None:
        while True:
            with self._store.transaction(Mode.WRITE) as tx:
                if not tx.audit.trim(before, self._store.settings.audit_entries):
                    return
            self._store.database.let_others_write()


def _longest_wait(current: CurrentPolicy) -> float:
    return current.settings.request_seconds + _REPLIES_INTERVAL


def _is_on_hold(tx: Transaction, tag: bytes) -> bool:
    with suppress(Damaged):
        return bool((signer := tx.signers.get(tag)) and signer.enrolment.hold)
    return False


@contextmanager
def _logged(task: str) -> Iterator[None]:
    """Nobody waits for upkeep, so only the log can show a failure. The other tasks go on."""
    try:
        yield
    except StoreUnavailable:
        pass  # The store logs its own outages.
    except SigcaptureError as error:
        log.error("%s failed: %s", task, error)
    except Exception:
        log.exception("%s failed", task)
