"""A uniform stream from a pad of any rate. Never bridges a loss or the pen's absence."""

from collections.abc import Sequence

from sigcapture.samples import CONTACT, OUT, STATE_NAMES, Device, Point, Sample

# A tick this close to a real sample, in seconds, is that sample.
_COINCIDENT = 1e-4


class Resampler:
    """The ticks restart on a real sample after each break. OUT samples pass through as they are."""

    def __init__(self, device: Device, rate: float) -> None:
        self._has_pressure = device.pressure
        self._period = 1 / rate
        self._longest_step = max(2.5 / device.rate, 0.02)
        self._previous: Point | None = None
        self._origin = 0.0
        self._ticks = 0
        self._seq = 0

    def interrupt(self) -> None:
        """Samples are missing here."""
        self._previous = None

    def feed(self, points: Sequence[Point]) -> list[Sample]:
        samples = []
        for point in points:
            before, self._previous = self._previous, point
            if (
                before is None
                or point[5]
                or OUT in (before[4], point[4])
                or point[0] - before[0] > self._longest_step
            ):
                before, self._origin, self._ticks = point, point[0], 0
            while (tick := self._origin + self._ticks * self._period) <= point[0] + _COINCIDENT:
                samples.append(self._sample(tick, before, point))
                self._ticks += 1
                self._seq += 1
        return samples

    def _sample(self, tick: float, before: Point, after: Point) -> Sample:
        _, x, y, pressure, state, _ = after
        interpolated = tick < after[0] - _COINCIDENT
        if interpolated:
            back = (after[0] - tick) / (after[0] - before[0])
            x += (before[1] - x) * back
            y += (before[2] - y) * back
            state = before[4] if back > 0.5 else state
            pressure = pressure + (before[3] - pressure) * back if state == CONTACT else 0.0
        shown = pressure if self._has_pressure else None
        return Sample(self._seq, tick, x, y, shown, STATE_NAMES[state], interpolated)
