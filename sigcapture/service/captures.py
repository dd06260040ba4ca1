"""Captures in progress: one client holds a pad until its call ends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from sigcapture.capture import Capture
from sigcapture.config import CaptureSettings
from sigcapture.errors import DeviceBusy, DeviceFault, LimitExceeded, NoCapture, TimedOut
from sigcapture.messages import Capturing, Progress, Step
from sigcapture.pads import Button, Pad, Pads
from sigcapture.samples import Source, numbered
from sigcapture.service.access import Access, Caller, Role
from sigcapture.service.connection import HungUp, streamed
from sigcapture.service.server import Call
from sigverify.signature import Signature

DEFAULT_PROMPT = "Please sign"


class Claim:
    """A call's hold on a pad, for one signature or several."""

    def __init__(self, pad: Pad, call: Call, request: Capturing, settings: CaptureSettings) -> None:
        self.pad = pad
        self.call = call
        self.capture_id = request.capture_id
        self._timeout = request.timeout or settings.timeout
        self._idle_timeout = request.idle_timeout or settings.idle_timeout
        self._prompt = request.prompt or DEFAULT_PROMPT
        self._now = asyncio.get_running_loop().time
        self._changed = asyncio.Event()
        self.listening = False
        self.released = asyncio.Event()
        self._restart()

    def _restart(self) -> None:
        self._capture = Capture(self.pad.device, self._idle_timeout, self.pad.ring.latest())
        self._cursor = self.pad.ring.cursor()
        self._started = self._now()
        self._last_ink = float("inf")
        self._shown = 0
        self._finished = False
        self._failure: LimitExceeded | None = None

    def report(self, step: Step, **details: Any) -> None:
        if self.call.more:
            progress = Progress(step, self.pad.device.id, **details)
            self.call.connection.send(streamed({"progress": progress}))

    def press(self, button: Button) -> None:
        """The client's word, or the customer's on the pad's screen."""
        if button == Button.OK:
            self._finished = True
        else:
            self._restart()
            self.report(Step.CLEARED)
        self._changed.set()

    async def signature(self, **waiting: Any) -> Signature:
        """Waits for the customer to sign. The arguments go into the `waiting` progress."""
        self._restart()
        self.listening = True
        self.pad.on_button = self.press
        self.pad.listen(self._read)
        self.call.connection.on_change = self._changed.set
        prompted = None
        try:
            while True:
                self._changed.clear()
                if prompted is not self._capture and not self.pad.fault:
                    first, prompted = prompted is None, self._capture
                    if self.pad.screen:
                        await self.pad.screen.prompt(self._prompt)
                    if first:
                        self.report(Step.WAITING, **waiting)
                    continue
                if (deadline := self._next_deadline()) is None:
                    return self._capture.signature()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await self._changed.wait()
        finally:
            self.listening = False
            self.pad.on_button = None
            self.pad.unlisten(self._read)
            self.call.connection.on_change = None

    def _next_deadline(self) -> float | None:
        """When to look again, or None if the signature is complete."""
        if self.call.connection.closed:
            raise HungUp
        if self._failure:
            raise self._failure
        if self._finished or self._capture.ended:
            return None
        if self.pad.fault is not None:
            raise DeviceFault(f"pad {self.pad.device.id} is gone: {self.pad.fault}")
        now, expiry = self._now(), self._started + self._timeout
        # A replay ends by its own times alone, so that its speed cannot change the result.
        live = self.pad.device.source == Source.PAD
        idle = self._last_ink + self._idle_timeout if live else float("inf")
        if idle <= min(now, expiry):
            return None
        if expiry <= now:
            raise TimedOut(f"no signature was completed within {self._timeout:g} s")
        return min(idle, expiry)

    def _read(self) -> None:
        capture = self._capture
        inked = capture.inked
        _, points, overrun = self._cursor.read()
        if overrun:
            points[0] = (*points[0][:5], points[0][5] + overrun)
        try:
            if not (self._finished or self._failure):
                capture.feed(points)
        except LimitExceeded as error:
            self._failure = error
        if capture.inked > inked:
            self._last_ink = self._now()
        if self.call.more and self.call.connection.writable.is_set():
            unshown = capture.points[self._shown :]
            if unshown:
                self.report(Step.INK, samples=numbered(unshown, self._shown, self.pad.device))
                self._shown += len(unshown)
        # Later ink only postpones the deadline, so it need not wake the waiting task.
        if (capture.inked and not inked) or capture.ended or self._failure or self.pad.fault:
            self._changed.set()


class Captures:
    def __init__(self, pads: Pads, access: Access, settings: CaptureSettings) -> None:
        self._pads = pads
        self._access = access
        self._settings = settings
        self.claims: dict[Pad, Claim] = {}

    def find(self, call: Call, device: str | None) -> Pad:
        pad = self._pads.find(device)
        if pad.device.source == Source.REPLAY:
            self._access.require(call.caller, Role.ADMIN, "using a replayed device")
        return pad

    def is_anothers(self, pad: Pad, caller: Caller) -> bool:
        """Whether a process other than the caller's is capturing on the pad."""
        return pad in self.claims and self.claims[pad].call.caller != caller

    @asynccontextmanager
    async def claim(self, call: Call, request: Capturing) -> AsyncIterator[Claim]:
        pad = self.find(call, request.device)
        # A client that hangs up and calls again at once must find the pad free.
        if pad in self.claims and self.claims[pad].call.connection.has_hung_up():
            await self.claims[pad].released.wait()
        if pad in self.claims:
            raise DeviceBusy(f"another capture is using pad {pad.device.id}")
        self.claims[pad] = claim = Claim(pad, call, request, self._settings)
        try:
            yield claim
        finally:
            try:
                # The next customer must not see this one's ink.
                if pad.screen and pad.fault is None:
                    with suppress(DeviceFault):
                        await pad.screen.clear()
            finally:
                del self.claims[pad]
                claim.released.set()

    def press(self, call: Call, device: str | None, capture_id: str | None, button: Button) -> None:
        named = (pad for pad, claim in self.claims.items() if claim.capture_id == capture_id)
        pad = next(named, None) if capture_id and device is None else self.find(call, device)
        claim = self.claims.get(pad) if pad else None
        if not (claim and claim.listening and capture_id in (None, claim.capture_id)):
            raise NoCapture("no such capture is running")
        if claim.call.caller.uid != call.caller.uid:
            self._access.require(call.caller, Role.ADMIN, "ending another user's capture")
        claim.press(button)
