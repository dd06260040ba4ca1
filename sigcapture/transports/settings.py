"""The `[usb]` table of the configuration."""

from typing import Annotated, Literal

import msgspec

UsbId = Annotated[str, msgspec.Meta(pattern="^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}$")]
"""Vendor and product as `lsusb` prints them, such as "056a:00fb"."""
Transport = Literal["hidraw", "pyusb", "evdev"]


class UsbSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    enabled: bool = True
    displays: tuple[UsbId, ...] = ()
    """Pen displays to claim. Others are left alone, since one may be the till's own screen."""
    ignore: tuple[UsbId, ...] = ()
    transport: Transport | None = None
    """Use this transport for every tablet, instead of the best one for each."""
