"""Faults to order. The same seed gives the same faults."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Annotated, Self

import msgspec

from firmware_sim.pen import Pen, Trace

GLITCH_SECONDS = 0.008
_SPANS = "stall", "blackout"

Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]
Moment = Annotated[float, msgspec.Meta(ge=0, le=3600)]


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Chances are for each packet, and times are seconds into each piece of writing."""

    noise: Chance = 0.0
    """The chance of random bytes before a packet (on USB: of a report of random bytes)."""
    drop: Chance = 0.0
    """The chance that a packet is never sent."""
    truncate: Chance = 0.0
    """The chance that a packet loses its end."""
    split: Chance = 0.0
    """The chance that a serial packet arrives in two pieces."""
    stall: tuple[Moment, Moment] | None = None
    """From and until when packets are held back, to arrive late and all at once."""
    blackout: tuple[Moment, Moment] | None = None
    """From and until when every packet is lost."""
    unplug_at: Moment | None = None
    button_at: Moment | None = None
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
    worn_nib: Chance = 0.0
    """The pressure that the pen reads in the air, which keeps its tip switch closed."""
    stuck_tip: bool = False
    """The tip switch is closed whenever the pen is near."""
    barrel_held: bool = False
    """The side button is held throughout, and keeps the tip switch from closing."""
    spike_at: Moment | None = None
    """When one reading lies at the tablet's corner."""
    garbled: bool = False
    """A serial host hears random bytes and is not understood, as with the wrong parity."""
    seed: int = 0

    @classmethod
    def parse(cls, settings: Iterable[str]) -> Self:
        """From words such as `mute`, `noise=0.05` and `stall=1,1.5`. Raises ValueError."""
        known = {field.name: field.type for field in fields(cls)}
        values: dict[str, object] = {}
        for setting in settings:
            name, _, value = setting.partition("=")
            if (name := name.replace("-", "_")) not in known:
                raise ValueError(f"there is no fault {name!r}; there are: {', '.join(known)}")
            if not value and known[name] is not bool:
                raise ValueError(f"{name} needs a value, as in noise=0.02 or stall=1,1.5")
            if ("," in value) != (name in _SPANS):
                raise ValueError(f"{name} takes {'FROM,UNTIL' if name in _SPANS else 'one value'}")
            values[name] = value.split(",") if "," in value else value or True
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(str(error).replace("`$.", "`")) from None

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
        first = touches[0] if touches and self.never_enters else 0
        last = touches[-1] if touches and (self.never_leaves or self.stuck_pressure) else len(pens)
        if self.spike_at is not None and (tick := round(self.spike_at * rate)) < len(pens):
            pens[tick] = (pen := pens[tick]) and replace(pen, x=0.0, y=0.0)
        return [
            self._misread(pen) if pen and first <= tick <= last else None
            for tick, pen in enumerate(pens)
        ]

    def _misread(self, pen: Pen) -> Pen:
        if self.barrel_held:
            return replace(pen, touching=False, barrel=True)
        if self.worn_nib or self.stuck_tip:
            pressure = self.worn_nib + (1 - self.worn_nib) * pen.pressure
            return replace(pen, touching=True, pressure=pressure)
        return pen

    def last_report(self, last: Pen) -> Pen:
        """What the report that says the pen has left holds."""
        x, y = (0.0, 0.0) if self.leave_at_origin else (last.x, last.y)
        return Pen(x, y, pressure=last.pressure if self.stuck_pressure else 0.0)


NO_FAULTS = Faults()
