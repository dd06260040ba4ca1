"""Claims USB tablets, and follows them as they come and go."""

import asyncio
import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyudev

from sigcapture.errors import DeviceFault, SigcaptureError
from sigcapture.pads import Pads
from sigcapture.protocols.registry import decoder_for
from sigcapture.protocols.reports import ReportDecoder
from sigcapture.transports.connection import HidConnection, connect, explain, pointers_to_hold
from sigcapture.transports.discovery import SUBSYSTEMS, Found, discover
from sigcapture.transports.evdev import Grabs
from sigcapture.transports.pump import Pump
from sigcapture.transports.settings import UsbSettings
from sigcapture.transports.waiting import report

log = logging.getLogger(__name__)

_SETTLE = 0.4
"""A tablet's nodes come and go for a moment while the kernel picks its driver."""
_FIRST_RETRY, _LAST_RETRY = 0.5, 30.0


async def stream(pads: Pads, found: Found) -> None:
    """Keeps one tablet attached until it fails, which raises DeviceFault."""
    async with connect(found) as connection:
        decoder: Any = decoder_for(connection.source)
        if decoder is None:
            raise DeviceFault("it describes no pen; `sigcapture record` saves what it sends")
        screen = connection.screen
        pad = pads.attach(
            decoder.device(found.id, found.name, found.transport, screen=bool(screen)), screen
        )
        pads.problems.pop(found.id, None)
        pump = Pump(decoder, pad, partial(screen.feed, pad) if screen else None)
        has_modes = isinstance(decoder, ReportDecoder)
        if isinstance(connection, HidConnection) and decoder.was_switched and not screen:
            # Not while the pen is there: a switch may cost samples, and the tablet is awake.
            pad.on_listen = lambda: connection.wake() if decoder.deadline == math.inf else None

        def deliver(data: list[Any], now: float) -> None:
            pump.push(decoder.feed(data, now))
            if has_modes and decoder.unswitched:
                decoder.unswitched = False
                connection.switch()

        reason = "the pad was unplugged, or the daemon is stopping"
        try:
            await connection.listen(deliver)
        except OSError as error:
            reason = explain(error)
            raise
        finally:
            pump.close(reason)


@dataclass
class _Claim:
    found: Found
    task: "asyncio.Task[None]"
    grabs: Grabs

    def outlives(self, now: Found | None) -> bool:
        if self.task.done():
            return False
        # Taking a tablet from its driver hides what discovery knew it by.
        if self.found.transport == "pyusb":
            return os.path.exists(self.found.node)
        return now is not None and not now.refusal and now.instance == self.found.instance

    async def end(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])
        self.grabs.close()


class _Claims:
    def __init__(self, pads: Pads) -> None:
        self.changed = asyncio.Event()
        self._pads = pads
        self._claims: dict[str, _Claim] = {}
        self._delays: dict[str, float] = {}
        self._mentioned: set[str] = set()

    async def update(self, tablets: list[Found]) -> None:
        present = {found.place: found for found in tablets}
        for place, claim in list(self._claims.items()):
            if not claim.outlives(present.get(place)):
                await claim.end()
                del self._claims[place]
        for place, found in present.items():
            if place not in self._claims and not found.refusal:
                self._claim(found)
            if claim_now := self._claims.get(place):
                if claim_now.found.transport != "pyusb":
                    claim_now.grabs.hold(pointers_to_hold(found))
            elif found.wanted:
                report(self._pads, found.id, found.refusal)
            elif found.id not in self._mentioned:
                log.info("%s is left alone: %s", found.id, found.refusal)
        ids = {found.id for found in tablets} | {each.found.id for each in self._claims.values()}
        for gone in self._mentioned - ids:
            self._pads.problems.pop(gone, None)
            self._delays.pop(gone, None)
        self._mentioned = ids

    async def close(self) -> None:
        await asyncio.gather(*(claim.end() for claim in self._claims.values()))

    def _claim(self, found: Found) -> None:
        # Some makers give every unit of a model the same serial number.
        if any(claim.found.id == found.id for claim in self._claims.values()):
            found = replace(found, id=f"{found.id}@{os.path.basename(found.place)}")
        self._claims[found.place] = _Claim(found, asyncio.create_task(self._run(found)), Grabs())

    async def _run(self, found: Found) -> None:
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            await stream(self._pads, found)
        except SigcaptureError as error:
            report(self._pads, found.id, str(error))
        except Exception:
            log.exception("the driver of %s failed", found.id)
            report(self._pads, found.id, "its driver failed; the log has more")
        delay = self._delays.get(found.id, _FIRST_RETRY)
        delay = _FIRST_RETRY if loop.time() - began > _LAST_RETRY else delay
        self._delays[found.id] = min(2 * delay, _LAST_RETRY)
        await asyncio.sleep(delay)
        self.changed.set()


@contextmanager
def _hot_plug(changed: asyncio.Event) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    try:
        # With no udev daemon to pass them on, as in a container, the kernel's own events must do.
        sender = "udev" if os.path.exists("/run/udev/control") else "kernel"
        monitor = pyudev.Monitor.from_netlink(pyudev.Context(), sender)
        for subsystem in SUBSYSTEMS:
            monitor.filter_by(subsystem)
        monitor.start()
    except (ImportError, OSError) as error:
        log.warning("USB tablets that are plugged in later will not be seen: %s", error)
        yield
        return

    def drain() -> None:
        with suppress(OSError):
            while monitor.poll(0):
                pass
        changed.set()

    loop.add_reader(monitor.fileno(), drain)
    try:
        yield
    finally:
        loop.remove_reader(monitor.fileno())


async def serve(pads: Pads, settings: UsbSettings) -> None:
    """Keeps every tablet that the settings allow attached, until cancelled."""
    if not settings.enabled:
        return
    claims = _Claims(pads)
    try:
        with _hot_plug(claims.changed):
            while True:
                await claims.update(await asyncio.to_thread(discover, settings))
                await claims.changed.wait()
                for _ in range(10):
                    claims.changed.clear()
                    await asyncio.sleep(_SETTLE)
                    if not claims.changed.is_set():
                        break
    finally:
        await claims.close()
