"""USB pads that need no setting up."""

import struct

from firmware_sim.pen import Pen, Sensor
from firmware_sim.serial_tablets import Topaz, topaz_packet
from firmware_sim.usb import descriptor as hid
from firmware_sim.usb.device import UsbTablet


class HidPen(UsbTablet):
    """A digitizer known only by its descriptor, under the id that pid.codes keeps for tests."""

    needs_start = False
    vendor = 0x1209
    name = "HID Digitizer"
    sensor = Sensor(160, 100, 32000, 16000, 4095, 200)
    other_reports = (bytes([4, 87]),)

    def __init__(self, *, display: bool = False, puck: bool = True) -> None:
        self.product = 0x0002 if display else 0x0001
        sensor = self.sensor
        stylus = hid.physical(
            hid.STYLUS,
            hid.switches(hid.TIP, hid.BARREL, hid.ERASER, hid.INVERT),
            hid.padding(1),
            hid.switches(hid.IN_RANGE),
            hid.padding(2),
            hid.page(hid.DESKTOP),
            hid.axis(hid.X, 16, sensor.max_x, round(sensor.width * 100)),
            hid.axis(hid.Y, 16, sensor.max_y, round(sensor.height * 100)),
            hid.page(hid.DIGITIZER),
            hid.value(hid.PRESSURE, 16, sensor.max_pressure),
        )
        self.descriptor = hid.application(
            hid.DIGITIZER, hid.PEN if display else hid.TABLET, hid.report(3), stylus
        ) + hid.application(hid.VENDOR, 1, hid.opaque(4, 2))
        if puck:  # Linux 6.1 makes no event node for a screenless tablet without one.
            self.descriptor += hid.mouse(1)
        super().__init__()

    def packet(self, pen: Pen) -> bytes:
        end = 0x08 | pen.touching << 2 if pen.eraser else pen.touching
        return struct.pack("<BB3H", 3, 0x20 | pen.barrel << 1 | end, *self.sensor.counts(pen))

    def leave(self, pen: Pen) -> list[bytes]:
        return [struct.pack("<BB3H", 3, 0, *self.sensor.counts(pen))]


class TopazHsb(UsbTablet):
    needs_start = False
    vendor, product, name = 0x06A8, 0x0043, "Topaz HSB"
    sensor = Topaz.sensor
    descriptor = hid.application(hid.VENDOR, 1, hid.opaque(0, 8))

    def packet(self, pen: Pen) -> bytes:
        return b"\x05" + topaz_packet(pen) + b"\x08\x4c"

    def leave(self, pen: Pen) -> list[bytes]:
        return [self.packet(pen)]
