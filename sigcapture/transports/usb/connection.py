"""Opens a tablet that discovery found, and puts it in the mode that its decoder expects."""

import asyncio
import errno
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sigcapture.errors import DeviceFault
from sigcapture.protocols.hid import stu, uclogic
from sigcapture.protocols.hid.tablets import identify
from sigcapture.protocols.profiles.models import look_up
from sigcapture.protocols.sources import HidSource
from sigcapture.transports.usb.discovery import Found
from sigcapture.transports.usb.evdev import EvdevConnection, open_evdev
from sigcapture.transports.usb.hidraw import HidrawLink
from sigcapture.transports.usb.libusb import UsbLink
from sigcapture.transports.usb.link import Link

if TYPE_CHECKING:
    from sigcapture.transports.usb.screen import StuScreen

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SWITCHES = 1.0


def _probe(link: Link, source: HidSource) -> dict[int, bytes]:
    """Reads no more strings than it must, since each read may change the tablet's mode."""
    family, _ = look_up(source.usb_id)
    strings: dict[int, bytes] = {}
    if family.wake:
        link.send(bytes.fromhex(family.wake))
    for index in family.probe:
        if index == 200:
            strings[uclogic.FIRMWARE_NAME] = link.get_string(uclogic.FIRMWARE_NAME, 64)
            if uclogic.has_broken_firmware(strings):
                continue
        strings[index] = link.get_string(index, uclogic.PROBE_LENGTHS[index])
        if uclogic.probed_area(index, strings):
            break
    return strings


class HidConnection:
    """Blocking calls go through one thread, in order."""

    def __init__(self, link: Link) -> None:
        self.source = HidSource()
        self.screen: StuScreen | None = None
        self.listen = link.listen
        self._link = link
        self._thread = ThreadPoolExecutor(1, "usb")
        self._switched_at = -math.inf

    async def open(self) -> None:
        await self._off_loop(self._open)

    async def close(self) -> None:
        closed = self._off_loop(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closed)

    def switch_again(self) -> None:
        """Repeats the mode switch, which a tablet forgets in a suspend or a reset."""
        if time.monotonic() - self._switched_at > _SECONDS_BETWEEN_SWITCHES:
            self._switched_at = time.monotonic()
            self.switch_now()

    def switch_now(self) -> None:
        """For a tablet that is silent in its default mode, and so cannot show that it needs it."""
        self._thread.submit(self._switch)

    def _off_loop(self, job: Callable[[], None]) -> "asyncio.Future[None]":
        return asyncio.get_running_loop().run_in_executor(self._thread, job)

    def _open(self) -> None:
        link = self._link
        self.source = link.open()
        family, model = look_up(self.source.usb_id)
        if family.protocol == "stu":
            # Drawing needs Pillow, whose 4 MB a till without a screen is spared.
            from sigcapture.transports.usb.screen import StuScreen, make_ready

            make_ready(link, model)
            answer = link.get_feature(stu.CAPABILITY, stu.CAPABILITY_LENGTH)
            self.source = replace(self.source, features={stu.CAPABILITY: answer})
            self.screen = StuScreen(link, model, stu.Capability.parse(answer), self._off_loop)
            self.screen.blank()
        self._send_switches()
        if family.tool_request:  # Or an eraser that is already near would be taken for the pen.
            with suppress(OSError):
                link.get_feature(family.tool_request, 2)
        # Through hidraw, the kernel has done the probing, or the tablet is read as it is.
        if isinstance(link, UsbLink):
            self.source = replace(self.source, strings=_probe(link, self.source))

    def _switch(self) -> None:
        self._send_switches()
        with suppress(OSError):
            _probe(self._link, self.source)

    def _send_switches(self) -> None:
        for report in identify(self.source).switches:
            try:
                self._link.set_feature(report)
            except OSError as error:
                # Some models have only the one mode, and will refuse again.
                log.info("%s refused its mode switch: %s", self.source.name, error)
                if self.screen and error.errno == errno.EPIPE:
                    self._switched_at = math.inf

    def _close(self) -> None:
        if self.screen:
            with suppress(OSError, DeviceFault):
                self.screen.blank()  # The last signature must not stay on show.
        self._link.close()


def explain(error: OSError) -> str:
    if error.errno in (errno.ENODEV, errno.ENOENT, errno.EIO, errno.ESHUTDOWN):
        return "the pad was unplugged"
    if error.errno == errno.EBUSY:
        return "another program has claimed the pad"
    return f"the pad failed: {error.strerror or error}"


@asynccontextmanager
async def connect(found: Found) -> AsyncIterator[HidConnection | EvdevConnection]:
    """Failures, then or later, become DeviceFault."""
    try:
        if found.transport == "evdev":
            with open_evdev(found) as opened:
                yield opened
        else:
            link = HidrawLink(found) if found.transport == "hidraw" else UsbLink(found)
            connection = HidConnection(link)
            try:
                await connection.open()
                yield connection
            finally:
                await connection.close()
    except OSError as error:
        raise DeviceFault(explain(error)) from None
