"""Our own format: a line with the version, a line of JSON about the device, then a line a read."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from sigcapture.errors import ConfigurationError
from sigcapture.protocols.sources import AnySource, HidSource, SerialSource
from sigcapture.recordings.text import Contents, Damaged, Input, Lines

VERSION = 1
MAGIC = "sigcapture-recording"


class Writer:
    """Hands each line to the kernel at once, so a crash costs at most the line being written."""

    def __init__(self, path: Path, source: AnySource) -> None:
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        self._source = source
        self.reads = 0
        self._put(f"{MAGIC} {VERSION}\n{msgspec.json.encode(source).decode()}\n")

    def write(self, data: Sequence[Any], now: float) -> None:
        if isinstance(data, bytes):
            words = data.hex(" ")
        elif isinstance(self._source, HidSource):
            words = " ".join(report.hex() for report in data)
        else:
            words = " ".join("{}:{}:{}".format(*event) for event in data)
        self._put(f"{now:.6f} {words}\n")
        self.reads += 1

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._put("# end\n")  # So that a pasted copy may lose its last line end.
            self.sync()

    def _put(self, text: str) -> None:
        self._file.write(text.encode())
        self._file.flush()


def _event(word: str) -> tuple[int, int, int]:
    kind, code, value = word.split(":")
    return int(kind), int(code), int(value)


def read(lines: Lines, contents: Contents) -> Iterator[Input]:
    source: AnySource | None = None
    begun = False
    for number, line in lines:
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        if not begun:
            begun = words[0] == MAGIC
            if begun and words[1:] != [str(VERSION)]:
                raise Damaged(number, f"only version {VERSION} of this format can be read")
        elif source is None:
            try:
                source = msgspec.json.decode(line, type=AnySource)
            except (msgspec.DecodeError, ConfigurationError, RecursionError) as error:
                raise Damaged(number, f"not a device's description: {error}") from None
            assert source is not None
            contents.declare("", source, number)
        elif not line.endswith("\n"):
            raise Damaged(number, "the file ends in the middle of a line")
        else:
            data: object
            try:
                if isinstance(source, SerialSource):
                    data = bytes.fromhex("".join(words[1:]))
                elif isinstance(source, HidSource):
                    data = [bytes.fromhex(word) for word in words[1:]]
                else:
                    data = [_event(word) for word in words[1:]]
                yield "", float(words[0]), data, number
            except ValueError:
                raise Damaged(number, "not a time followed by data") from None
