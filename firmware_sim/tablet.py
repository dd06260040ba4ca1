"""What every simulated tablet has in common. Tablets do no I/O: pens in, packets out."""

from abc import ABC, abstractmethod

from firmware_sim.faults import NO_FAULTS, Faults
from firmware_sim.pen import Pen, Sensor, Trace


class Tablet(ABC):
    sensor: Sensor

    def __init__(self) -> None:
        self._last: Pen | None = None
        self.ticks = 0
        self.reset()

    def reset(self) -> None:
        """Forgets every setting, as after a loss of power."""
        self.started = False
        """Whether the host has asked for pen data in the tablet's native form."""

    @property
    def writing_area(self) -> tuple[float, float]:
        return self.sensor.width, self.sensor.height

    def tick(self, pen: Pen | None, faults: Faults = NO_FAULTS) -> list[bytes]:
        """The packets for one reading of the sensor."""
        last, self._last = self._last, pen
        self.ticks += 1
        if not self.started:
            return self.unswitched(pen) if pen else []
        if pen is None:
            return self.leave(faults.parting(last)) if last and not faults.never_leaves else []
        return [*([] if last or faults.never_enters else self.enter(pen)), self.packet(pen)]

    def packets(self, pens: Trace, faults: Faults = NO_FAULTS) -> list[tuple[float, bytes]]:
        """Every packet for a trace, with its time in seconds. Faults of the wire are left out."""
        return [
            (tick / self.sensor.rate, packet)
            for tick, pen in enumerate(faults.distort(pens, self.sensor.rate))
            for packet in self.tick(pen, faults)
        ]

    @abstractmethod
    def packet(self, pen: Pen) -> bytes: ...

    @abstractmethod
    def leave(self, pen: Pen) -> list[bytes]: ...

    def enter(self, pen: Pen) -> list[bytes]:
        return []

    def unswitched(self, pen: Pen) -> list[bytes]:
        """What the tablet sends before the host has started it."""
        return []
