"""The tablet's side of each protocol, written from protocol tables and not from our decoders."""

from firmware_sim.faults import Faults
from firmware_sim.pen import Pen, Sensor, tap, trace
from firmware_sim.serial_pad import ADAPTER_BURST, SerialPad
from firmware_sim.serial_tablets import SERIAL_TABLETS
from firmware_sim.usb import USB_TABLETS
from firmware_sim.usb_pads import UhidPad, UsbPad

__all__ = [
    "ADAPTER_BURST",
    "SERIAL_TABLETS",
    "USB_TABLETS",
    "Faults",
    "Pen",
    "Sensor",
    "SerialPad",
    "UhidPad",
    "UsbPad",
    "tap",
    "trace",
]
