"""SVC2004: a count, then `x y milliseconds button [azimuth altitude pressure]` for each point."""

import io

import numpy as np

from sigverify.errors import FormatError
from sigverify.signature import Ink, Signature


def decode(data: bytes) -> Ink:
    rows = np.loadtxt(io.BytesIO(data), skiprows=1, ndmin=2)
    if rows.shape[1] not in (4, 7):
        raise FormatError("an SVC2004 line has 4 or 7 numbers")
    pressure = rows[:, 6] / 1023 if rows.shape[1] == 7 else None
    t = (rows[:, 2] - rows[0, 2]) / 1000
    x, y = rows[:, 0] / 100, (rows[:, 1].max() - rows[:, 1]) / 100
    return Signature(t, x, y, np.ones(len(t)), pressure, rate=100, hover=False)
