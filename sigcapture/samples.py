"""What every pad's bytes become, whatever the protocol."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Final

import msgspec

OUT: Final = 0
HOVER: Final = 1
CONTACT: Final = 2
STATE_NAMES: Final = ("out", "hover", "contact")

Point = tuple[float, float, float, float, int, int]
"""(t, x, y, pressure, state, lost): a plain tuple, since one is made for every packet.

t is in seconds and rises strictly: on `time.monotonic()`'s scale for a live pad, and on the
recording's for a replay. x and y are millimetres from the top left; an OUT point repeats the last
position. pressure is 0..1, and 0 where the pad has none. lost counts the samples known to be
missing just before this one.
"""


class Source(StrEnum):
    """Where ink came from."""

    PAD = "pad"
    CALLER = "caller"
    REPLAY = "replay"


class Device(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    """The same after a replug or a restart."""
    name: str
    transport: str
    profile: str
    width: float
    height: float
    """Millimetres, unless `scale_known` is false."""
    rate: float
    """Nominal samples a second."""
    pressure: bool
    hover: bool
    screen: bool = False
    scale_known: bool = True
    source: Source = Source.PAD


class Sample(msgspec.Struct, gc=False, omit_defaults=True):
    """A Point as clients see it."""

    seq: int
    t: float
    x: float
    y: float
    pressure: float | None
    state: str
    interpolated: bool = False


def numbered(points: Sequence[Point], first_seq: int, device: Device) -> list[Sample]:
    has_pressure = device.pressure
    return [
        Sample(seq, t, x, y, pressure if has_pressure else None, STATE_NAMES[state])
        for seq, (t, x, y, pressure, state, _) in enumerate(points, first_seq)
    ]
