"""Turns timed readings into Points, and mends what tablets are known to get wrong."""

import math

import msgspec

from sigcapture.protocols.clock import Timed
from sigcapture.protocols.layout import Reading
from sigcapture.samples import CONTACT, HOVER, OUT, Point

_TICK = 1e-5
_BOUNCE = 0.02
_SHORTEST_LOSS, _CERTAIN_LOSS = 0.03, 0.15


class Habits(msgspec.Struct, frozen=True, kw_only=True):
    """How a tablet behaves, beyond the layout of its packets."""

    rate: float
    hover: bool = True
    steady: bool = False
    """It reports at its rate even while the pen rests, so silence in a stroke is a loss."""
    eraser_on_entry: int = 0
    """A bit of `buttons` that means the eraser, if it is set as the pen comes into range."""
    hover_timeout: float = 0.5
    contact_timeout: float = 1.0
    """Seconds of silence after which the pen has left, whether or not the tablet said so."""


class Pen:
    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self._timeouts = (math.inf, habits.hover_timeout, habits.contact_timeout)
        self.patience = math.inf
        """After this much silence, call `leave`."""
        self.lost = 0
        """Losses to report with the next point."""
        self._last: Point = (-math.inf, 0.0, 0.0, 0.0, OUT, 0)
        self._stride = 0.0
        self._buttons = 0
        self._erasing = False
        self._cut_off: Point | None = None
        self._lift: Timed = []

    def track(self, timed: Timed, period: float) -> list[Point]:
        points: list[Point] = []
        for t, reading in timed:
            if reading is None:
                self.lost += self._last[4] != OUT
            elif self._lift:
                self._settle_lift(t, reading, period, points)
            elif reading[4] != self._buttons and reading[3] == HOVER and self._last[4] == CONTACT:
                # Some pens drop the tip for one report as a barrel button changes.
                self._lift = [(t, reading)]
            else:
                self._add(t, reading, period, points)
        self.patience = 5 * _BOUNCE if self._lift else self._timeouts[self._last[4]]
        return points

    def leave(self, period: float) -> list[Point]:
        """The tablet fell silent without saying that the pen had left."""
        points: list[Point] = []
        self._flush_lift(period, points, None)
        t, x, y, _, state, _ = last = self._last
        if state != OUT:
            self._cut_off = last if state == CONTACT else None
            self._last = (t + period / 2, x, y, 0.0, OUT, self.lost)
            self.lost = 0
            points.append(self._last)
        self.patience = math.inf
        return points

    def _settle_lift(self, t: float, reading: Reading, period: float, points: list[Point]) -> None:
        brief = t - self._lift[0][0] <= _BOUNCE
        if brief and reading[3] == HOVER:
            self._lift.append((t, reading))
            return
        self._flush_lift(period, points, self._last[3] if brief and reading[3] == CONTACT else None)
        self._add(t, reading, period, points)

    def _flush_lift(self, period: float, points: list[Point], pressure: float | None) -> None:
        lift, self._lift = self._lift, []
        for t, held in lift:
            assert held is not None
            if pressure is not None:
                held = (held[0], held[1], pressure, CONTACT, held[4])
            self._add(t, held, period, points)

    def _add(self, t: float, reading: Reading, period: float, points: list[Point]) -> None:
        x, y, pressure, state, self._buttons = reading
        last, habits = self._last, self._habits
        if last[4] == OUT:
            entering = not (self._erasing or self._cut_off)
            self._erasing = state != OUT and (
                self._erasing or (entering and bool(self._buttons & habits.eraser_on_entry))
            )
            before, self._cut_off = self._cut_off or last, None
            if self._erasing or state == OUT or (state == HOVER and not habits.hover):
                return
        else:
            before = last
        if state == CONTACT:
            if before[4] == CONTACT:
                stride = abs(x - before[1]) + abs(y - before[2])
                if t - before[0] > _SHORTEST_LOSS + period:
                    self._judge_silence(t - before[0], stride, period)
                self._stride = stride
        elif state == OUT or not habits.hover:
            x, y, state = last[1], last[2], OUT
        self._last = (t if t > last[0] else last[0] + _TICK, x, y, pressure, state, self.lost)
        self.lost = 0
        points.append(self._last)

    def _judge_silence(self, silence: float, stride: float, period: float) -> None:
        """Counts a silence within a stroke as lost, unless the pen went on from where it was."""
        moved = stride > 2 * self._stride + 0.5
        if self._habits.steady and (moved or silence > _CERTAIN_LOSS):
            self.lost = max(self.lost, round(silence / period) - 1)
