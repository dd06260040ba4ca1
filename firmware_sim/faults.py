"""Faults to order. The same seed gives the same faults."""

from dataclasses import dataclass, replace
from itertools import pairwise

from firmware_sim.pen import Pen, Trace

GLITCH_SECONDS = 0.008


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Chances are for each packet, and times are seconds into each piece of writing."""

    noise: float = 0.0
    """The chance of random bytes before a packet (on USB: of a report of random bytes)."""
    drop: float = 0.0
    """The chance that a packet is never sent."""
    truncate: float = 0.0
    """The chance that a packet loses its end."""
    split: float = 0.0
    """The chance that a serial packet arrives in two pieces."""
    stall: tuple[float, float] | None = None
    """From and until when packets are held back, to arrive late and all at once."""
    blackout: tuple[float, float] | None = None
    """From and until when every packet is lost."""
    unplug_at: float | None = None
    button_at: float | None = None
    """When a press of the side button opens the tip switch for 8 ms."""
    mute: bool = False
    """The tablet ignores every command."""
    chatter: bool = False
    """Battery, button and puck reports come between the pen's, on tablets that have them."""
    never_enters: bool = False
    """The pen's first report is already a touch, with nothing to announce it."""
    never_leaves: bool = False
    """Reports just stop at the last touch."""
    leave_at_origin: bool = False
    """The report that says the pen has left is at (0, 0)."""
    stuck_pressure: bool = False
    """That report still has the last touch's pressure."""
    seed: int = 0

    def distort(self, pens: Trace, rate: float) -> Trace:
        """Applies the faults that belong to the pen rather than the wire."""
        pens = list(pens)
        if self.button_at is not None:
            pressed = round(self.button_at * rate)
            closed = pressed + max(round(GLITCH_SECONDS * rate), 1)
            for tick, pen in enumerate(pens[pressed : closed + round(rate / 10)], pressed):
                if pen and tick < closed:
                    pens[tick] = Pen(pen.x, pen.y, barrel=True)
                elif pen:
                    pens[tick] = replace(pen, barrel=True)
        touches = [tick for tick, pen in enumerate(pens) if pen and pen.touching]
        for after, before in pairwise([-1, *touches, len(pens)]):
            cut_start = after == -1 and self.never_enters
            cut_end = before == len(pens) and (self.never_leaves or self.stuck_pressure)
            if cut_start or cut_end:
                pens[after + 1 : before] = [None] * (before - after - 1)
        return pens

    def parting(self, last: Pen) -> Pen:
        """What the report that says the pen has left holds."""
        x, y = (0.0, 0.0) if self.leave_at_origin else (last.x, last.y)
        return Pen(x, y, pressure=last.pressure if self.stuck_pressure else 0.0)


NO_FAULTS = Faults()
