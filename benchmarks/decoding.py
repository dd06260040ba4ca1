"""Decoding HID reports and recordings, against hid-tools."""

import math
import struct
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from hidtools.hid import ReportDescriptor

from benchmarks.harness import Row, timings
from sigcapture.protocols.reports import ReportDecoder, identify
from sigcapture.protocols.sources import HidSource
from sigcapture.recordings import open_recording
from sigcapture.recordings.listing import json_lines

# A usual pen: five switches, position, pressure and tilt, in ten bytes.
DESCRIPTOR = bytes.fromhex(
    "050d 0901 a101 8503 0920 a100 0942 0944 0945 093c 0932 1500 2501 7501 9505 8102 9503 8103"
    " a4 0501 7510 9501 6511 550e 261027 0930 46e803 8102 0931 46f401 8102 b4"
    " 0930 26ff1f 7510 9501 8102 093d 093e 1581 257f 7508 9502 8102 c0 c0"
)
COUNT = 2000
MINUTE = 12_000


def _report(index: int) -> bytes:
    x, y = (int(5000 + 4000 * math.sin(index / turn)) for turn in (90, 37))
    return struct.pack("<BBHHHbb", 3, 0x10 | (index % 200 > 30), x, y, x // 2, 10, -10)


def rows() -> Iterator[Row]:
    reports = [_report(index) for index in range(COUNT)]
    source = HidSource(usb_id="1234:5678", transport="hidraw", descriptors=(DESCRIPTOR,))
    decoder = ReportDecoder(source, identify(source))
    oracle = ReportDescriptor.from_bytes(list(DESCRIPTOR))
    now = 0.0

    def ours() -> None:
        """One report a call, as a live pad gives them, all the way to a timed point."""
        nonlocal now
        for report in reports:
            now += 0.005
            decoder.feed([report], now)

    def theirs() -> None:
        """The fields' raw values only, without hid-tools' slower formatting."""
        for report in reports:
            for field in oracle.get(report[0], len(report)):
                if not field.is_const:
                    field.get_values(report)

    each = [[seconds / COUNT for seconds in job] for job in timings(ours, theirs)]
    yield Row("Decoding a HID report", *each, against="hid-tools", must=5, goal=20)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "minute.hid")
        events = (f"E: {i / 200:.6f} 10 {_report(i).hex(' ')}\n" for i in range(MINUTE))
        path.write_text(
            f"R: {len(DESCRIPTOR)} {DESCRIPTOR.hex(' ')}\nI: 3 1234 5678\n{''.join(events)}"
        )
        (seconds,) = timings(lambda: deque(json_lines(open_recording(path)), 0))
        yield Row("A minute's recording at 200 Hz to JSON", seconds)
