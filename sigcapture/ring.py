"""A pad's recent samples: one writer, and a cursor for each reader.

The writer never looks at the cursors, so no reader can delay it or another reader.
"""

import struct
from collections.abc import Sequence

import numpy as np

from sigcapture.samples import Point

# struct moves a few records in and out several times faster than NumPy's indexing does.
_RECORD = struct.Struct("=ddddqq")
_DTYPE = np.dtype(
    [("t", "f8"), ("x", "f8"), ("y", "f8"), ("pressure", "f8"), ("state", "i8"), ("lost", "i8")]
)
DEFAULT_CAPACITY = 4096


class Ring:
    def __init__(self, capacity: int = DEFAULT_CAPACITY) -> None:
        self.capacity = capacity
        self.written = 0
        self._bytes = np.zeros(capacity, _DTYPE).view(np.uint8).data

    def write(self, points: Sequence[Point]) -> None:
        for point in points:
            _RECORD.pack_into(self._bytes, self.written % self.capacity * _RECORD.size, *point)
            self.written += 1

    def cursor(self) -> "Cursor":
        """A reader that starts with the next sample to be written."""
        return Cursor(self)

    def latest(self) -> Point | None:
        return self.since(self.written - 1)[0] if self.written else None

    def since(self, seq: int) -> list[Point]:
        """The samples from number `seq` on, which must not have been overwritten."""
        start = seq % self.capacity * _RECORD.size
        end = start + (self.written - seq) * _RECORD.size
        points = list(_RECORD.iter_unpack(self._bytes[start:end]))
        if end > len(self._bytes):
            points += _RECORD.iter_unpack(self._bytes[: end - len(self._bytes)])
        return points


class Cursor:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self.seq = ring.written

    def read(self) -> tuple[int, list[Point], int]:
        """The first unread sample's number, the samples, and how many were overwritten unread."""
        ring = self._ring
        first = max(self.seq, ring.written - ring.capacity)
        overrun, self.seq = first - self.seq, ring.written
        return first, ring.since(first), overrun
