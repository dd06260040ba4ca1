"""Finds USB tablets, and follows them as they come and go."""

from sigcapture.pads import Pads
from sigcapture.transports.settings import UsbSettings


async def serve(pads: Pads, settings: UsbSettings) -> None:
    """Not written yet: claims nothing."""
