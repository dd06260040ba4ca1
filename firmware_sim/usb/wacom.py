"""Wacom's tablets. Each is a relative mouse until the host writes 2 to feature report 2."""

import struct
from typing import ClassVar

from firmware_sim.pen import Pen, Sensor
from firmware_sim.usb import descriptor as hid
from firmware_sim.usb.device import UsbTablet

WACOM = 0x056A
MODE = PEN_MODE = 2
PEN_SERIAL = 0x0123_4567


class Wacom(UsbTablet):
    vendor = WACOM
    features: ClassVar[tuple[int, ...]] = (MODE,)

    def __init__(self, product: int, sensor: Sensor) -> None:
        self.product, self.sensor, self.name = product, sensor, f"Wacom {type(self).__name__}"
        super().__init__()
        self.descriptor = hid.mouse(1) + self._describe_pen()

    def _describe_pen(self) -> bytes:
        examples = (*self.other_reports, self.packet(Pen(0, 0)))
        lengths = {report[0]: len(report) for report in examples}
        return hid.application(
            hid.DIGITIZER,
            hid.TABLET,
            *(hid.opaque(number, length) for number, length in lengths.items()),
            *(hid.opaque(number, 2, hid.FEATURE) for number in self.features),
        )

    def get_feature(self, number: int) -> bytes | None:
        return bytes([MODE, PEN_MODE if self.started else 1]) if number == MODE else None

    def set_feature(self, report: bytes) -> bool:
        if report[0] == MODE:
            self.started = report[1:2] == bytes([PEN_MODE])
        return report[0] == MODE

    def unswitched(self, pen: Pen) -> list[bytes]:
        return [bytes([1, pen.touching, 1, 1, 0])]

    def _plain(self, status: int, pen: Pen) -> bytes:
        return struct.pack("<BB3H", 2, status, *self.sensor.counts(pen))


class PenPartner(Wacom):
    """Sends report 2, which cannot say that the pen has left."""

    def packet(self, pen: Pen) -> bytes:
        x, y, pressure = self.sensor.counts(pen)
        force = max(pressure - 127, -79) if pen.touching else -127
        return struct.pack("<BHHBb", 2, x, y, pen.barrel << 6 | pen.eraser << 5, force)

    def unswitched(self, pen: Pen) -> list[bytes]:
        return []  # Its mouse report is not documented, and id 1 is also a pen report here.

    def leave(self, pen: Pen) -> list[bytes]:
        return []


class Graphire(Wacom):
    puck_reports = (struct.pack("<BB3H", 2, 0xD1, 900, 700, 0x0120), b"\x02" + bytes(7))

    def packet(self, pen: Pen) -> bytes:
        return self._plain(0x90 | pen.eraser << 5 | pen.barrel << 1 | pen.touching, pen)

    def leave(self, pen: Pen) -> list[bytes]:
        return [self._plain(0, pen)]


class Bamboo(Wacom):
    other_reports = (b"\xc0" + bytes(9),)
    SENSED = b"\x02\x80" + bytes(8)

    def enter(self, pen: Pen) -> list[bytes]:
        return [self.SENSED]

    def packet(self, pen: Pen) -> bytes:
        return self._plain(0xF0 | pen.eraser << 3 | pen.barrel << 1 | pen.touching, pen) + b"\x29\0"

    def leave(self, pen: Pen) -> list[bytes]:
        return [self.SENSED, self._plain(0, pen) + bytes(2)]


class Intuos(Wacom):
    other_reports: tuple[bytes, ...] = (b"\x0c\x00\x01\x01" + bytes(6),)
    features = (MODE, 5)
    pen_report = 2
    _asked_for_tool = False

    def get_feature(self, number: int) -> bytes | None:
        if number != self.features[1]:
            return super().get_feature(number)
        self._asked_for_tool = True
        return bytes([number, 0])

    def announces(self) -> bool:
        asked, self._asked_for_tool = self._asked_for_tool, False
        return asked

    def enter(self, pen: Pen) -> list[bytes]:
        tool = 0x80A if pen.eraser else 0x802
        identity = (tool << 52 | PEN_SERIAL << 20).to_bytes(8, "big")
        return [bytes([self.pen_report, 0xC2]) + identity]

    def packet(self, pen: Pen) -> bytes:
        x, y, pressure = self.sensor.counts(pen)
        pressure <<= self.sensor.max_pressure == 1023
        upright = 64 << 7 | 64
        distance = 8 if pen.touching else 30
        return struct.pack(
            ">BBHHBHB",
            self.pen_report,
            0xE0 | pen.barrel << 1 | pressure & 1,
            x >> 1,
            y >> 1,
            pressure >> 3,
            (pressure >> 1 & 3) << 14 | upright,
            distance << 2 | (x & 1) << 1 | y & 1,
        )

    def leave(self, pen: Pen) -> list[bytes]:
        return [bytes([self.pen_report, status]) + bytes(8) for status in (0x20, 0x80)]


class IntuosHt2(Intuos):
    other_reports = Bamboo.other_reports
    features = (MODE, 8)
    pen_report = 0x10


class Dtu(Wacom):
    def packet(self, pen: Pen) -> bytes:
        end = 0x08 | pen.touching << 2 if pen.eraser else pen.touching
        return self._plain(0x20 | pen.barrel << 1 | end, pen)

    def leave(self, pen: Pen) -> list[bytes]:
        return [self._plain(0, pen)]


class Dtus(Wacom):
    other_reports = (b"\x15\x01",)

    def packet(self, pen: Pen) -> bytes:
        end = 0x08 if pen.eraser else pen.touching << 4
        return self._frame(0x80 | pen.barrel << 5 | end, pen)

    def leave(self, pen: Pen) -> list[bytes]:
        return [self._frame(0, pen)]

    def _frame(self, status: int, pen: Pen) -> bytes:
        x, y, pressure = self.sensor.counts(pen)
        clock = self.ticks & 0xFFFF
        return struct.pack(">B5H", 0x11, status << 8 | pressure, x, y, clock, self.next_sequence())


class VendorPage(Wacom):
    """Current models, which describe their reports with the usages of page 0xFF0D."""

    other_reports = (b"\x13\x64" + bytes(7),)
    PAGE, SENSE, SECOND_BARREL, DATA_MODE = 0xFF0D, 0x36, 0x5A, 0x1002
    X, Y, DISTANCE, SERIAL, SERIAL_HIGH, TOOL = 0x130, 0x131, 0x132, 0x5B, 0x5C, 0x77

    def _describe_pen(self) -> bytes:
        sensor = self.sensor
        stylus = hid.physical(
            hid.STYLUS,
            hid.switches(hid.TIP, hid.BARREL, self.SECOND_BARREL, hid.ERASER, hid.INVERT),
            hid.switches(hid.IN_RANGE, self.SENSE),
            hid.padding(1),
            hid.axis(self.X, 24, sensor.max_x, round(sensor.width * 100)),
            hid.axis(self.Y, 24, sensor.max_y, round(sensor.height * 100)),
            hid.value(hid.PRESSURE, 16, sensor.max_pressure),
            hid.padding(48),
            hid.value(self.DISTANCE, 8, 63),
            hid.value(self.SERIAL, 32, 2**31 - 1),
            hid.value(self.SERIAL_HIGH, 32, 2**31 - 1),
            hid.value(self.TOOL, 16, 0xFFF),
        )
        mode = hid.report(MODE) + hid.value(self.DATA_MODE, 8, 2, hid.FEATURE)
        battery = hid.application(hid.VENDOR, 1, hid.opaque(0x13, 9))
        return hid.application(self.PAGE, hid.TABLET, hid.report(0x10), stylus, mode) + battery

    def enter(self, pen: Pen) -> list[bytes]:
        return [self._frame(0x40, Pen(pen.x, pen.y))]

    def packet(self, pen: Pen) -> bytes:
        end = 0x10 | pen.touching << 3 if pen.eraser else pen.touching
        return self._frame(0x60 | pen.barrel << 1 | end, pen)

    def leave(self, pen: Pen) -> list[bytes]:
        return [self._frame(0, pen)]

    def _frame(self, status: int, pen: Pen) -> bytes:
        x, y, pressure = self.sensor.counts(pen)
        position = x.to_bytes(3, "little") + y.to_bytes(3, "little")
        distance = 8 if pen.touching else 30
        rest = struct.pack("<H6xBIIH", pressure, distance, PEN_SERIAL, 0x862, 0x862)
        return bytes([0x10, status]) + position + rest
