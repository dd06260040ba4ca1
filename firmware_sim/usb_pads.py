"""USB tablets plugged into the running kernel. Both ways need root."""

import os
import select
import socket
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from errno import ECONNRESET, EIO, EPIPE
from pathlib import Path

from firmware_sim.faults import Faults
from firmware_sim.pad import SimulatedPad, build
from firmware_sim.usb import USB_TABLETS, UsbTablet

VHCI = Path("/sys/devices/platform/vhci_hcd.0")
UHID = Path("/dev/uhid")
STALE_SECONDS = 2.0


class UsbPad(SimulatedPad[UsbTablet]):
    """A whole USB device, through the `vhci-hcd` module and USB/IP on a socket pair.

    Kernel drivers, hidraw, evdev and libusb all see it. It keeps its port over a replug.
    """

    SUBMIT, UNLINK, SUBMITTED, UNLINKED = 1, 2, 3, 4
    HEADER = struct.Struct(">7I12x8s")
    FULL_SPEED = 2

    def __init__(self, model: str | UsbTablet, faults: Faults | None = None) -> None:
        super().__init__(build(model, USB_TABLETS), faults)
        self.port: int | None = None

    def _connect(self) -> None:
        self.port = self._free_port()
        self._waiting: dict[int, int] = {}
        """The endpoint of each read that the host has pending, by sequence number."""
        self._polled = False
        self._reports: deque[tuple[float, bytes]] = deque()
        self._socket, kernels = socket.socketpair()
        with kernels:
            (VHCI / "attach").write_text(f"{self.port} {kernels.fileno()} 1 {self.FULL_SPEED}")
        self._listener = threading.Thread(target=self._listen, name="usb pad", daemon=True)
        self._listener.start()

    def _free_port(self) -> int:
        if not VHCI.exists():
            raise OSError("a simulated USB tablet needs root and `modprobe vhci-hcd`")
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:  # The kernel frees a port a while after an unplug.
            for hub, port, state, *_ in map(str.split, (VHCI / "status").read_text().splitlines()):
                if (hub, state) == ("hs", "004") and self.port in (None, int(port)):
                    return int(port)
            time.sleep(0.05)
        raise OSError("vhci-hcd has no free port")

    def _disconnect(self) -> None:
        (VHCI / "detach").write_text(str(self.port))
        self._listener.join()
        self._socket.close()

    def _listen(self) -> None:
        with suppress(ConnectionError), self._socket.makefile("rb") as stream:
            while len(header := stream.read(self.HEADER.size)) == self.HEADER.size:
                command, number, _, reads, endpoint, target, length, setup = self.HEADER.unpack(
                    header
                )
                data = stream.read(length) if command == self.SUBMIT and not reads else b""
                with self._changed:
                    if command == self.UNLINK:
                        status = -ECONNRESET if self._waiting.pop(target, None) else 0
                        self._polled &= not status
                        self._answer(number, status, command=self.UNLINKED)
                    elif endpoint == 0:
                        self._control(number, setup, data)
                    elif reads:
                        self._waiting[number] = endpoint
                        self._deliver()
                        self._polled |= endpoint == self.tablet.endpoint
                    else:
                        if not self.faults.mute:
                            self.tablet.output(data)
                        self._answer(number, 0, len(data))
                    self._changed.notify_all()

    def _control(self, number: int, setup: bytes, data: bytes) -> None:
        kind, request, value, index, length = struct.unpack("<BBHHH", setup)
        class_request = kind & 0x60
        ignored = self.faults.mute and class_request
        reply = None if ignored else self.tablet.control(kind, request, value, index, data)
        if reply is None:
            self._answer(number, -EPIPE)
        else:
            self._answer(number, 0, len(data or reply[:length]), reply[:length])

    def _answer(
        self, number: int, status: int, length: int = 0, data: bytes = b"", command: int = SUBMITTED
    ) -> None:
        self._socket.sendall(struct.pack(">II12xiI20x", command, number, status, length) + data)

    def _deliver(self) -> None:
        """Reports wait for a slow host, but not for one that is not reading at all."""
        stale = time.monotonic() - STALE_SECONDS
        while not self._polled and self._reports and self._reports[0][0] < stale:
            self._reports.popleft()
        for number, endpoint in list(self._waiting.items()):
            if endpoint == self.tablet.endpoint and self._reports:
                del self._waiting[number]
                _, report = self._reports.popleft()
                self._answer(number, 0, len(report), report)

    def _transmit(self, packets: tuple[bytes, ...]) -> None:
        with self._changed:
            self._reports.extend((time.monotonic(), packet) for packet in packets)
            self._deliver()


class UhidPad(SimulatedPad[UsbTablet]):
    """The pen's HID interface alone, through `/dev/uhid`: hidraw and evdev see it, libusb not."""

    OUTPUT, GET_REPORT, GET_REPLY, CREATE, INPUT, SET_REPORT, SET_REPLY = 6, 9, 10, 11, 12, 13, 14
    EVENT_SIZE = 4380
    BUS_USB = 3

    def __init__(self, model: str | UsbTablet, faults: Faults | None = None) -> None:
        super().__init__(build(model, USB_TABLETS), faults)

    def _connect(self) -> None:
        tablet = self.tablet
        self._uhid = os.open(UHID, os.O_RDWR)
        self._stop = os.eventfd(0)
        names = (tablet.name.encode(), b"firmware-sim/input0", tablet.serial.encode())
        identity = (len(tablet.descriptor), self.BUS_USB, tablet.vendor, tablet.product)
        create = struct.pack("=I128s64s64sHHII8x", self.CREATE, *names, *identity)
        os.write(self._uhid, create + tablet.descriptor)
        self._listener = threading.Thread(target=self._listen, name="uhid pad", daemon=True)
        self._listener.start()

    def _disconnect(self) -> None:
        os.eventfd_write(self._stop, 1)
        self._listener.join()
        os.close(self._uhid)
        os.close(self._stop)

    def _listen(self) -> None:
        while self._stop not in select.select([self._uhid, self._stop], [], [])[0]:
            event = os.read(self._uhid, self.EVENT_SIZE)
            kind, request, report, _, length = struct.unpack_from("=IIBBH", event)
            with self._changed:
                heard = not self.faults.mute
                if kind == self.GET_REPORT:
                    reply = (heard and self.tablet.get_feature(report)) or b""
                    head = (self.GET_REPLY, request, 0 if reply else EIO, len(reply))
                    os.write(self._uhid, struct.pack("=IIHH", *head) + reply)
                elif kind == self.SET_REPORT:
                    error = 0 if heard and self.tablet.set_feature(event[12 : 12 + length]) else EIO
                    os.write(self._uhid, struct.pack("=IIH", self.SET_REPLY, request, error))
                elif kind == self.OUTPUT and heard:
                    (length,) = struct.unpack_from("=H", event, 4100)
                    self.tablet.output(event[4 : 4 + length])
                self._changed.notify_all()

    def _transmit(self, packets: tuple[bytes, ...]) -> None:
        for packet in packets:
            os.write(self._uhid, struct.pack("=IH", self.INPUT, len(packet)) + packet)
