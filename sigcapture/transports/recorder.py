"""Saves what a tablet sends, before any decoding."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

from sigcapture.errors import AmbiguousDevice, DeviceFault, NoSuchDevice
from sigcapture.protocols import Profile
from sigcapture.protocols.profiles.serial import Line
from sigcapture.protocols.sources import AnySource, SerialSource
from sigcapture.recordings.native import Writer
from sigcapture.transports import serial
from sigcapture.transports.settings import UsbSettings
from sigcapture.transports.usb.connection import connect
from sigcapture.transports.usb.discovery import Found, discover
from sigcapture.transports.usb.grabs import pointers_held
from sigcapture.transports.waiting import may_open

_SYNC_SECONDS = 1.0


class Recorder:
    """Records for `seconds`, or until cancelled. `progress` hears the number of reads so far."""

    def __init__(self, path: Path, seconds: float | None, progress: Callable[[int], None]) -> None:
        self._path, self._seconds, self._progress = path, seconds, progress

    async def serial(self, port: str, line: Line, profile: Profile | None, send: bytes) -> None:
        with serial.open_port(port, line) as link:
            if profile:
                profile = await serial.start(link, profile)
            link.write(send)
            name = profile.name if profile else ""
            source = SerialSource(name=name, baud=link.baudrate, profile=profile)

            def listen(writer: Writer) -> Awaitable[None]:
                def save(fd: int) -> None:
                    writer.write(serial.read(fd), time.monotonic())

                return serial.listen(link, profile, save)

            await self._save(source, listen)

    async def usb(self, found: Found) -> None:
        async with connect(found) as connection, pointers_held(found):
            await self._save(connection.source, lambda writer: connection.listen(writer.write))

    async def _save(self, source: AnySource, listen: Callable[[Writer], Awaitable[None]]) -> None:
        with closing(Writer(self._path, source)) as writer:
            syncing = asyncio.create_task(self._sync(writer))
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds):
                        await listen(writer)
            finally:
                syncing.cancel()
                self._progress(writer.reads)

    async def _sync(self, writer: Writer) -> None:
        while True:
            self._progress(writer.reads)
            await asyncio.sleep(_SYNC_SECONDS)
            await asyncio.to_thread(writer.sync)


def choose(device: str | None, settings: UsbSettings) -> Found:
    """The tablet with this id or VENDOR:PRODUCT, or the only one. A display must be named."""
    tablets = discover(settings)
    named = [each for each in tablets if device in (each.id, each.usb_id, each.node)]
    matching = named if device else [each for each in tablets if each.wanted]
    listing = ", ".join(f"{each.id} ({each.name})" for each in tablets) or "none"
    if not matching:
        raise NoSuchDevice(
            f"name a tablet with --device, or a port with --serial; found: {listing}"
        )
    if len(matching) > 1:
        raise AmbiguousDevice(f"several tablets are plugged in, so name one: {listing}")
    [found] = matching
    if os.path.exists(found.node) and not may_open(found.node):
        raise DeviceFault(f"no permission to open {found.node}: run this with sudo")
    if found.wanted and found.refusal:
        raise DeviceFault(found.refusal)
    return found
