"""Samples to one Signature: from the first pen-down to the last pen-up. No I/O and no clock."""

import struct
from collections.abc import Sequence

import numpy as np

from sigcapture.errors import LimitExceeded
from sigcapture.samples import CONTACT, HOVER, OUT, Device, Point
from sigverify.signature import MAX_POINTS, MAX_SECONDS, Signature

# Contact samples closer together than this belong to one stroke.
_SAME_STROKE = 0.1
_ROW = struct.Struct("6d")


class Capture:
    """`previous` is the pad's latest sample before the capture: a stroke that is already under
    way belongs to whoever signed before, and is left out."""

    def __init__(self, device: Device, idle_timeout: float, previous: Point | None = None) -> None:
        self._device = device
        self._idle_timeout = idle_timeout
        self._previous = previous
        self.points: list[Point] = []
        self._table = bytearray()
        """The points again, packed as they come so that the customer does not wait for that."""
        self.inked = 0
        """How many of `points` lead up to and include the last contact."""
        self.ended = False
        """The samples' own times show that the pen has been up for `idle_timeout`."""

    def feed(self, points: Sequence[Point]) -> None:
        for point in points:
            if not self.points:
                self._await_pen_down(point)
            elif self.ended or point[0] - self.points[self.inked - 1][0] >= self._idle_timeout:
                self.ended = True
            else:
                self._add(point)

    def _await_pen_down(self, point: Point) -> None:
        previous, self._previous = self._previous, point
        if point[4] != CONTACT:
            return
        if previous and previous[4] == CONTACT and point[0] - previous[0] < _SAME_STROKE:
            return
        # What went missing while the pen hovered may have been ink; noise on an idle line was not.
        self._add(point if previous and previous[4] == HOVER else (*point[:5], 0))

    def _add(self, point: Point) -> None:
        self.points.append(point)
        self._table += _ROW.pack(*point)
        if len(self.points) > MAX_POINTS or point[0] - self.points[0][0] > MAX_SECONDS:
            raise LimitExceeded(f"a signature is at most {MAX_POINTS:,} points and {MAX_SECONDS} s")
        if point[4] == CONTACT:
            self.inked = len(self.points)

    def signature(self) -> Signature:
        device = self._device
        table = np.frombuffer(bytes(self._table)).reshape(-1, 6)
        t, x, y, pressure, state, _ = table[: self.inked].T
        kept = state != OUT
        contact = state == CONTACT
        pen_down = contact.copy()
        pen_down[1:] &= ~contact[:-1]
        # The sample after the last contact tells of ink that was lost at the very end.
        losses = table[: self.inked + 1, 5]
        return Signature(
            t=(t - t[:1])[kept],
            x=x[kept],
            y=y[kept],
            contact=contact[kept],
            pressure=pressure[kept] if device.pressure else None,
            rate=device.rate,
            hover=device.hover,
            scale_known=device.scale_known,
            lost=int(losses.sum()),
            longest_loss=float(losses.max(initial=0)) / device.rate,
            starts=np.flatnonzero(pen_down[kept]).tolist(),
        )
