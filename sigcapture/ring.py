"""A pad's recent samples: one writer, and a cursor for each reader.

The writer never looks at the cursors, so no reader can delay it or another reader.
"""

from collections import deque
from collections.abc import Sequence
from itertools import islice

from sigcapture.samples import Point

DEFAULT_CAPACITY = 4096


class Ring:
    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self.written = 0
        self._points: deque[Point] = deque(maxlen=capacity)

    def write(self, points: Sequence[Point]) -> None:
        self._points.extend(points)
        self.written += len(points)

    def cursor(self) -> "Cursor":
        """A reader that starts with the next sample to be written."""
        return Cursor(self)

    def latest(self) -> Point | None:
        return self._points[-1] if self._points else None

    def since(self, seq: int) -> list[Point]:
        """The samples from number `seq` on, but for those that have been overwritten."""
        return [*islice(reversed(self._points), self.written - seq)][::-1]


class Cursor:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self.seq = ring.written

    def read(self) -> tuple[int, list[Point], int]:
        """The first unread sample's number, the samples, and how many were overwritten unread."""
        start = self.seq
        self.seq = self._ring.written
        points = self._ring.since(start)
        first = self.seq - len(points)
        return first, points, first - start
