"""A USB HID device's answers to control requests (USB 2.0 chapter 9, HID 1.11 chapter 7)."""

import struct

from firmware_sim.tablet import Tablet

DEVICE, CONFIGURATION, STRING, INTERFACE, ENDPOINT, HID, REPORT = 1, 2, 3, 4, 5, 0x21, 0x22
GET_STATUS, GET_DESCRIPTOR, GET_CONFIGURATION, SET_CONFIGURATION = 0, 6, 8, 9
GET_REPORT, SET_REPORT = 1, 9
TO_HOST = 0x80
FEATURE_REPORT = 3
HID_CLASS = INTERRUPT = 3
PACKET_SIZE = 64
US_ENGLISH = b"\x09\x04"


class UsbTablet(Tablet):
    """A method that returns None or False stalls the request."""

    vendor: int
    product: int
    name: str
    serial = ""
    descriptor: bytes
    """The report descriptor of the pen's interface."""
    other_interfaces: tuple[bytes, ...] = ()
    """The report descriptors of the interfaces that come before the pen's."""
    has_output = False

    @property
    def endpoint(self) -> int:
        """The number of the pen's interrupt endpoints."""
        return len(self.other_interfaces) + 1

    def string(self, index: int) -> bytes | None:
        """A string descriptor, without its two bytes of length and type."""
        text = {1: "Simulated", 2: self.name, 3: self.serial}.get(index)
        return US_ENGLISH if index == 0 else text.encode("utf-16le") if text else None

    def get_feature(self, number: int) -> bytes | None:
        """A feature report, with its id."""
        return None

    def set_feature(self, report: bytes) -> bool:
        return False

    def output(self, report: bytes) -> None:
        """Takes what the host wrote to the interrupt endpoint."""

    def control(
        self, kind: int, request: int, value: int, index: int, data: bytes = b""
    ) -> bytes | None:
        """The reply to a control transfer, not yet cut to the length that the host asked for."""
        high, low = divmod(value, 256)
        if kind in (0x80, 0x81) and request == GET_DESCRIPTOR:
            return self._describe(high, low, index)
        if (kind, request) in ((0xA1, GET_REPORT), (0x21, SET_REPORT)):
            if high != FEATURE_REPORT or index != len(self.other_interfaces):
                return None
            if kind & TO_HOST:
                return self.get_feature(low)
            return b"" if data[:1] == bytes([low]) and self.set_feature(data) else None
        if (kind, request) == (0, SET_CONFIGURATION):
            self.reset()  # It follows every bus reset, which USB/IP does not pass on.
        if kind == TO_HOST:
            return {GET_STATUS: b"\0\0", GET_CONFIGURATION: b"\1"}.get(request)
        return None if kind & TO_HOST else b""

    def _describe(self, kind: int, number: int, interface: int) -> bytes | None:
        reports = [*self.other_interfaces, self.descriptor]
        if kind == DEVICE:
            identity = (self.vendor, self.product, 0x100, 1, 2, 3 if self.serial else 0)
            return _framed(kind, struct.pack("<H4B3H4B", 0x110, 0, 0, 0, PACKET_SIZE, *identity, 1))
        if kind == CONFIGURATION:
            body = b"".join(self._interface(*each) for each in enumerate(reports))
            head = struct.pack("<H5B", 9 + len(body), len(reports), 1, 0, 0x80, 50)
            return _framed(kind, head) + body
        if kind == STRING and (text := self.string(number)):
            return _framed(kind, text)
        return reports[interface] if kind == REPORT and interface < len(reports) else None

    def _interface(self, number: int, report_descriptor: bytes) -> bytes:
        addresses = [TO_HOST | number + 1]
        if self.has_output and number + 1 == self.endpoint:
            addresses.append(self.endpoint)
        parts = [
            _framed(INTERFACE, bytes([number, 0, len(addresses), HID_CLASS, 0, 0, 0])),
            _framed(HID, struct.pack("<HBBBH", 0x111, 0, 1, REPORT, len(report_descriptor))),
        ]
        for address in addresses:
            parts.append(
                _framed(ENDPOINT, struct.pack("<BBHB", address, INTERRUPT, PACKET_SIZE, 2))
            )
        return b"".join(parts)


def _framed(kind: int, body: bytes) -> bytes:
    return bytes([len(body) + 2, kind]) + body
