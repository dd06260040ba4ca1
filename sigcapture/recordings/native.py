"""Our own format: a line with the version, a line of JSON about the device, then a line a read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from sigcapture.errors import ConfigurationError
from sigcapture.protocols.sources import AnySource, HidSource, SerialSource
from sigcapture.recordings.text import Contents, Damaged, Input, Lines
from sigcapture.sudo import create_for_user

VERSION = 1
MAGIC = "sigcapture-recording"


class Writer:
    """Hands each line to the kernel at once, so a crash costs at most the line being written."""

    def __init__(self, path: Path, source: AnySource) -> None:
        self._path = path
        with self._failures():
            self._fd = create_for_user(path)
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
        with self._failures():
            os.fsync(self._fd)

    def close(self) -> None:
        try:
            self._put("# end\n")  # So that a pasted copy may lose its last line end.
            self.sync()
        finally:
            os.close(self._fd)

    def _put(self, text: str) -> None:
        data = text.encode()
        with self._failures():
            while data:
                data = data[os.write(self._fd, data) :]

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Raised as an OSError, a full disk would be reported as an unplugged pad."""
        try:
            yield
        except OSError as error:
            raise ConfigurationError(f"cannot write {self._path}: {error.strerror}") from None


def read_bare_bytes(contents: Contents) -> Iterator[Input]:
    """A file of nothing but a serial pad's bytes. With no times, they count as sent in one go."""
    contents.declare("", SerialSource(), 0)
    contents.notes.append("the file has no times, so its packets are spaced at the profile's rate")
    with contents.path.open("rb") as file:
        while byte := file.read(1):
            yield Input("", 0.0, byte, 0)


def _event(word: str) -> tuple[int, int, int]:
    kind, code, value = word.split(":")
    return int(kind), int(code), int(value)


def read(lines: Lines, contents: Contents) -> Iterator[Input]:
    filled = ((number, line) for number, line in lines if line.strip()[:1] not in ("", "#"))
    number, line = next((each for each in filled if each[1].split()[0] == MAGIC), (1, ""))
    if line.split()[1:] != [str(VERSION)]:
        raise Damaged(number, f"only version {VERSION} of this format can be read")
    number, line = next(filled, (number, ""))
    if not line:
        return
    try:
        source = msgspec.json.decode(line, type=AnySource)
    except (msgspec.DecodeError, ConfigurationError, RecursionError) as error:
        raise Damaged(number, f"not a device's description: {error}") from None
    contents.declare("", source, number)
    is_serial = isinstance(source, SerialSource)
    parse = bytes.fromhex if isinstance(source, HidSource) else _event
    for number, line in filled:
        words = line.split()
        if line[-1] != "\n":
            raise Damaged(number, "the file ends in the middle of a line")
        try:
            time = float(words.pop(0))
            data = bytes.fromhex("".join(words)) if is_serial else [*map(parse, words)]
        except ValueError:
            raise Damaged(number, "not a time followed by data") from None
        yield Input("", time, data, number)
