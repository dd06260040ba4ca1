"""Times and losses from a tablet's own clock and sequence numbers."""

import math

from sigcapture.protocols.families import Family
from sigcapture.protocols.layout import Packet, field, width_of

_USUAL_TICKS = (1e-4, 1e-3, 5e-3)
_SLACK, _DOUBT = 0.15, 0.25
_DRIFT = 0.05
_LONGEST_STEP = 5.0


def _usual(tick: float) -> float:
    nearest = min(_USUAL_TICKS, key=lambda usual: abs(math.log(tick / usual)))
    return nearest if 0.75 < tick / nearest < 1.33 else tick


class Counters:
    """Where the clock's unit is not known, it is guessed from the rate and checked by the host."""

    def __init__(self, packet: Packet, family: Family) -> None:
        self.period = 1 / family.rate
        self.numbered = False
        """The sequence number has been seen to count."""
        self._read_count = field(packet.clock, packet.length)
        self._read_sequence = field(packet.sequence, packet.length)
        self._counts = 1 << width_of(packet.clock)
        self._sequences = 1 << width_of(packet.sequence)
        self._tick, self._trusted = family.tick, bool(family.tick)
        self._count = self._sequence = self._run_ticks = 0
        self._t = self._arrival = self._run_start = -math.inf
        self._doubted_since = math.inf

    def advance(self, report: bytes, now: float, later: int, away: bool) -> tuple[float, int]:
        """The report's time, and the losses before it. `later` reports were read along with it."""
        count, sequence = self._read_count(report), self._read_sequence(report)
        ticks = (count - self._count) % self._counts
        steps = (sequence - self._sequence) % self._sequences
        arrival = now - later * self.period
        silence, self._arrival = arrival - self._arrival, arrival
        self._count, self._sequence = count, sequence
        if silence == math.inf:
            return self._restart(arrival), 0
        self.numbered |= steps == 1
        lost = steps - 1 if 0 < steps < self._sequences // 2 else 0
        if away and lost * self.period > 0.8 * silence > _SLACK / 2:
            lost = 0  # The numbers ran on while the pen was away.
        if ticks and not (self._tick or away or lost):
            self._tick = _usual(self.period / ticks)
        step = ticks * self._tick
        adrift = away and abs(self._t + step - arrival) > _DRIFT
        if not step or adrift or abs(step - silence) > _LONGEST_STEP:
            return self._restart(arrival), lost
        self._t += step
        self._run_ticks += ticks
        if not (self._trusted or later):
            self._calibrate(now)
        return self._t, lost

    def _restart(self, arrival: float) -> float:
        self._t = max(arrival, self._t + self.period / 4)
        self._run_start, self._run_ticks, self._doubted_since = arrival, 0, math.inf
        return self._t

    def _calibrate(self, now: float) -> None:
        elapsed = now - self._run_start
        if abs(elapsed - self._run_ticks * self._tick) < _SLACK + 0.05 * elapsed:
            self._doubted_since = math.inf
        elif now - self._doubted_since > _DOUBT and elapsed > 0:
            self._tick = _usual(elapsed / self._run_ticks)
            self._doubted_since = math.inf
        else:
            self._doubted_since = min(self._doubted_since, now)
