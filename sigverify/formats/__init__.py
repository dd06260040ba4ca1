"""Signature files. NumPy is imported only to read or write one: client commands use `save`."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sigverify.errors import FormatError, SigverifyError
from sigverify.formats.catalogue import FORMATS, Format, by_content, by_name, by_suffix

if TYPE_CHECKING:
    from sigverify.ink.signature import Ink

__all__ = [
    "FORMATS",
    "MAX_BYTES",
    "Format",
    "check_writable",
    "decode",
    "decode_all",
    "encode",
    "encode_whole",
    "read",
    "save",
    "write",
]

MAX_BYTES = 200 * 2**20
"""Of an image. Other formats stop at MAX_INK_BYTES."""
MAX_INK_BYTES = 16 * 2**20
MAX_TOTAL_PIXELS = 128_000_000
"""Of the images that `decode_all` is given: ten photographs from a phone."""


def read(path: str | os.PathLike[str], format: str | None = None, *, flip_y: bool = False) -> "Ink":
    """The ink in a file. The format is told from the content unless it is named.

    `flip_y` is for files whose y runs the other way than their format prescribes.
    """
    from sigverify.ink.signature import flipped

    with open(path, "rb") as file:
        # Asking for MAX_BYTES at once would allocate them for every small file.
        data = file.read(2**16)
        if len(data) == 2**16:
            data += file.read(MAX_BYTES)
    with _named(os.fspath(path)):
        try:
            ink = decode(data, format)
        except FormatError:
            if format or (found := _read_by_plugin(Path(path))) is None:
                raise
            ink = found
    return flipped(ink) if flip_y else ink


def _read_by_plugin(path: Path) -> "Ink | None":
    """Other packages add readers, each of which returns None for a file that is not its own."""
    from importlib import metadata  # Slow to import, and client commands never need it.

    for reader in metadata.entry_points(group="sigverify.readers") if path.is_file() else ():
        ink: Ink | None = reader.load()(path)
        if ink is not None:
            return ink
    return None


def decode_all(files: Mapping[str, bytes]) -> list["Ink"]:
    """Files that are held together, such as references. Each key names its file in errors.

    The images' sizes are added up from their headers, before any is decoded.
    """
    from sigverify.formats import image

    pixels = 0
    for name, data in files.items():
        with _named(name):
            if data and by_content(data).name == "png":
                pixels += image.cost(data)
    if pixels > MAX_TOTAL_PIXELS:
        raise FormatError(
            f"the images have {pixels:,} pixels in all, over the limit of {MAX_TOTAL_PIXELS:,}:"
            " crop each to its signature"
        )
    inks = []
    for name, data in files.items():
        with _named(name):
            inks.append(decode(data))
    return inks


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except SigverifyError as error:
        raise type(error)(f"{name}: {error}") from None


def decode(data: bytes, format: str | None = None) -> "Ink":
    import numpy as np

    from sigverify.formats.coders import decoder

    if not data:
        raise FormatError("the file is empty")
    kind = by_name(format) if format else by_content(data)
    if (decode_kind := decoder(kind.name)) is None:
        raise FormatError(f"{kind.title} can be written but not read")
    limit = MAX_BYTES if kind.media_type.startswith("image/") else MAX_INK_BYTES
    if len(data) > limit:
        raise FormatError(f"the file is over the limit of {limit // 2**20} MiB for its format")
    with np.errstate(all="ignore"):  # What overflows is refused by the ink's own limits.
        return decode_kind(data)


def encode(ink: "Ink", format: str) -> bytes:
    from sigverify.formats.coders import encoder

    return encoder(by_name(format).name)(ink)


def encode_whole(ink: "Ink") -> bytes:
    """In a format that loses nothing of it."""
    return encode(ink, "png" if hasattr(ink, "pixels") else "json")


def write(ink: "Ink", path: str | os.PathLike[str], format: str | None = None) -> None:
    """Writes a file that only its owner can read, in the format of its suffix unless named."""
    save(encode(ink, format or by_suffix(Path(path).suffix).name), path)


def save(data: bytes, path: str | os.PathLike[str]) -> None:
    """Replaces a file whole or not at all, with mode 0600. A printer or pipe is written to."""
    if _is_stream(Path(path)):
        with open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(data)
        return
    target = Path(path).resolve()
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".sigverify-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise


def check_writable(path: Path) -> None:
    """Finds what would stop `save`, before a customer signs or a long run starts."""
    place = path if _is_stream(path) else path.resolve().parent
    if path.is_dir():
        raise SigverifyError(f"{path} is a folder: name a file")
    if not place.exists():
        raise SigverifyError(f"there is no {'device' if place is path else 'folder'} {place}")
    if not os.access(place, os.W_OK):
        raise SigverifyError(f"this user may not write to {place}")


def _is_stream(path: Path) -> bool:
    # /dev/stdout can stand for a file that is being appended to, and a printer can be unplugged.
    in_dev = str(path.parent) in ("/dev", "/dev/fd", "/dev/usb")
    return in_dev or (path.exists() and not path.is_file())
