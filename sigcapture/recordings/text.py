"""What the readers of recordings share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sigcapture.errors import ConfigurationError
from sigcapture.protocols.sources import AnySource

MAX_LINE = 1 << 20
MAX_STREAMS = 256
MAX_EVENTS_IN_FRAME = 4096


class Damaged(ConfigurationError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


Lines = Iterator[tuple[int, str]]
Input = tuple[str, float, Any, int]
"""(stream, time, what the stream's decoder is fed, line number)"""


class Contents(NamedTuple):
    """What a reader fills in as it goes. A file may hold several devices, each a stream."""

    path: Path
    sources: dict[str, AnySource]
    notes: list[str]

    def declare(self, stream: str, source: AnySource, line: int) -> None:
        self.sources[stream] = source
        if len(self.sources) > MAX_STREAMS:
            raise Damaged(line, f"more than {MAX_STREAMS} devices")


def numbered_lines(path: Path) -> Lines:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        number = 0
        while line := file.readline(MAX_LINE):
            number += 1
            if len(line) == MAX_LINE:
                raise Damaged(number, f"over {MAX_LINE:,} characters long")
            yield number, line


def usb_id(vendor: int, product: int) -> str:
    return f"{vendor:04x}:{product:04x}"
