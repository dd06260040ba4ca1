"""Live samples to a client.

Samples go out from the pad's own callback, with no task switch. While a client is not reading,
its cursor stays put, and the ring later says how much it missed.
"""

import asyncio
from collections.abc import Callable
from itertools import pairwise

from sigcapture.errors import DeviceFault
from sigcapture.messages import Batch, Watch
from sigcapture.pads import Pad, Pads
from sigcapture.resample import Resampler
from sigcapture.samples import Point, Source, numbered
from sigcapture.service.access import Role
from sigcapture.service.captures import Captures
from sigcapture.service.connection import HungUp, streamed
from sigcapture.service.server import Call


class Watchers:
    def __init__(self, pads: Pads, captures: Captures) -> None:
        self._pads = pads
        self.captures = captures
        self.feeds: set[Feed] = set()
        self._encoded: tuple[object, bytes] = None, b""

    def encode(self, pad: Pad, first: int, points: list[Point]) -> bytes:
        """Keeps the latest reply, since a pad's watchers mostly need the same bytes."""
        if self._encoded[0] != (key := (pad, first, len(points))):
            batch = Batch(pad.device.id, numbered(points, first, pad.device), 0)
            self._encoded = key, streamed(batch)
        return self._encoded[1]

    async def watch(self, call: Call, request: Watch) -> Batch:
        feeds: set[Feed] = set()
        changed = asyncio.Event()

        def follow(pad: Pad) -> None:
            if pad.device.source == Source.PAD or call.caller.role == Role.ADMIN:
                feeds.add(Feed(self, pad, call, request.rate, changed.set))

        call.connection.on_change = changed.set
        try:
            if request.device is None:
                self._pads.on_attach.add(follow)
                for pad in self._pads:
                    follow(pad)
            else:
                follow(self.captures.find(call, request.device))
            while not call.connection.closed:
                changed.clear()
                for feed in list(feeds):
                    feed.send()
                    if feed.only_reply:
                        return feed.only_reply
                    if feed.pad.fault is not None:
                        if request.device is not None:
                            raise DeviceFault(f"pad {request.device} is gone: {feed.pad.fault}")
                        feeds.remove(feed)
                        feed.close()
                await changed.wait()
            raise HungUp
        finally:
            call.connection.on_change = None
            self._pads.on_attach.discard(follow)
            for feed in feeds:
                feed.close()


class Feed:
    """One pad's samples to one watcher."""

    def __init__(
        self, watchers: Watchers, pad: Pad, call: Call, rate: float | None, wake: Callable[[], None]
    ) -> None:
        self.pad = pad
        self.connection = call.connection
        self.only_reply: Batch | None = None
        """The first samples, for a call without `more`."""
        self._watchers = watchers
        self._call = call
        self._wake = wake
        self._is_admin = call.caller.role == Role.ADMIN
        self._cursor = pad.ring.cursor()
        self._resampler = Resampler(pad.device, rate) if rate else None
        self._as_they_come = call.more and not rate
        self._lost = 0
        self._withheld = False
        watchers.feeds.add(self)
        pad.listen(self.send)
        if call.more:
            self.connection.send(streamed(Batch(pad.device.id, [], 0)))

    def close(self) -> None:
        self._watchers.feeds.remove(self)
        self.pad.unlisten(self.send)

    def send(self) -> None:
        pad = self.pad
        if not self._is_admin and self._watchers.captures.is_anothers(pad, self._call.caller):
            self._withhold()
        elif self.connection.writable.is_set() or pad.fault is not None:
            first, points, overrun = self._cursor.read()
            if points:
                self._withheld = False
                self._lost += overrun
                if self._as_they_come and not self._lost and first >= pad.whole_from:
                    self.connection.send(self._watchers.encode(pad, first, points))
                else:
                    self._send_in_runs(first, points)
        if pad.fault is not None:
            self._wake()

    def _withhold(self) -> None:
        # Skipped at once, or a watcher could stall and read the signature from the ring later.
        self._cursor.seq = self.pad.ring.written
        if self._resampler:
            self._resampler.interrupt()
        if not self._withheld and self._call.more and self.connection.writable.is_set():
            self._withheld = True
            self.connection.send(streamed(Batch(self.pad.device.id, [], 0, withheld=True)))

    def _send_in_runs(self, first: int, points: list[Point]) -> None:
        """A reply's `lost` lies just before its first sample, so each loss starts a reply."""
        pad = self.pad
        breaks = [index for index, point in enumerate(points) if point[5]]
        for start, end in pairwise(sorted({0, *breaks, len(points)})):
            self._lost += points[start][5]
            if self._resampler:
                if self._lost:
                    self._resampler.interrupt()
                samples = self._resampler.feed(points[start:end])
            else:
                samples = numbered(points[start:end], first + start, pad.device)
            if samples:
                self._deliver(Batch(pad.device.id, samples, self._lost))
                self._lost = 0

    def _deliver(self, batch: Batch) -> None:
        if self._call.more:
            self.connection.send(streamed(batch))
        elif self.only_reply is None:
            self.only_reply = batch
            self._wake()
