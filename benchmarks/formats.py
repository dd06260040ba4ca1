"""Reading and writing each format, for a usual signature and one near the limit of points."""

import csv
import io
import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Row, timings
from sigverify import Signature
from sigverify.formats import FORMATS, decode, encode
from sigverify.formats.coders import decoder
from sigverify.synthesis import Writer

_BASELINES = {
    "svc2004": ("np.genfromtxt", lambda data: np.genfromtxt(io.BytesIO(data), skip_header=1)),
    "json": (
        "json.loads and np.array",
        lambda data: list(map(np.array, json.loads(data).values())),
    ),
    "csv": (
        "csv.reader and np.array",
        lambda data: np.array(list(csv.reader(data.decode().splitlines()))[1:], float),
    ),
}
_LIKE_ANOTHER = {"points-be", "jpeg", "tiff", "bmp"}


def _repeated(signature: Signature, times: int) -> Signature:
    assert signature.pressure is not None
    columns = signature.x, signature.y, signature.contact * 1.0, signature.pressure
    t = np.arange(len(signature) * times) / 400
    return Signature(t, *(np.tile(column, times) for column in columns), hover=True)


def rows() -> Iterator[Row]:
    usual = Writer(3).sign(0)
    for signature in (usual, _repeated(usual, 50_000 // len(usual))):
        for name in FORMATS:
            if name in _LIKE_ANOTHER:
                continue
            what, data = f"{name}, {len(signature):,} points", encode(signature, name)
            yield Row(f"Write {what}", timings(partial(encode, signature, name), rounds=3)[0])
            if name in _BASELINES:
                against, baseline = _BASELINES[name]
                ours, theirs = timings(partial(decode, data), partial(baseline, data), rounds=3)
                yield Row(f"Read {what}", ours, theirs, against)
            elif decoder(name):
                yield Row(f"Read {what}", timings(partial(decode, data), rounds=3)[0])
