"""The formats, and how each is told from the others. Imports no NumPy."""

import re
from typing import NamedTuple

from sigverify.errors import FormatError


class Format(NamedTuple):
    name: str
    title: str
    suffixes: tuple[str, ...]
    media_type: str
    reads: str | None
    """The decoder, as module.function."""
    writes: str


def _format(name: str, title: str, suffixes: str, media_type: str, module: str) -> Format:
    coders = f"{module}.decode", f"{module}.encode"
    return Format(name, title, tuple(suffixes.split()), media_type, *coders)


_BINARY = "application/octet-stream"
FORMATS = {
    format.name: format
    for format in (
        _format("json", "JSON", ".json", "application/json", "native"),
        _format("csv", "CSV", ".csv", "text/csv", "table"),
        _format("svc2004", "SVC2004", ".svc .txt", "text/plain", "svc2004"),
        _format("iso19794", "ISO/IEC 19794-7:2007", ".iso .sdi", _BINARY, "iso19794"),
        _format("inkml", "InkML", ".inkml .ink .xml", "application/inkml+xml", "inkml"),
        _format("signature_pad", "signature_pad JSON", "", "application/json", "signature_pad"),
        _format("unifiedpos", "UnifiedPOS point array", ".upos", _BINARY, "unifiedpos"),
        _format("3byte", "3-byte ASCII", ".3ba", "text/plain", "three_byte"),
        _format("topaz", "Topaz SigString", ".sigstring", "text/plain", "topaz"),
        Format(
            "topaz-compressed",
            "Topaz SigString, lossless compression",
            (),
            "text/plain",
            "topaz.decode_compressed",
            "topaz.encode_compressed",
        ),
        Format("svg", "SVG", (".svg",), "image/svg+xml", None, "drawing.svg"),
        Format("png", "PNG", (".png",), "image/png", "image.decode", "raster.png"),
        Format("escpos", "ESC/POS raster", (".escpos", ".prn"), _BINARY, None, "raster.escpos"),
    )
}

_BOM = rb"(?:\xef\xbb\xbf)?\s*+"
# The first that matches wins. PNG stands for every kind of image that can be read.
_MARKS = {
    "svc2004": _BOM + rb"\d++[ \t]*+[\r\n]\s*+[-+.\d]++[ \t]++[-+.\d]",
    "png": rb"\x89PNG|\xff\xd8\xff[\xc0-\xfe]|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP"
    rb"|P[1-6]\s+[#\d]",
    "iso19794": rb".{0,4096}?SDI\0[ 0]\d0\0",
    "json": _BOM + rb'\{\s*+["}]',
    "signature_pad": _BOM + rb"\[\s*+[\[\]{]",
    "svg": _BOM + rb"(?:<\?xml[^>]*+>\s*+)?<svg\b",
    "inkml": _BOM + rb"<[?!a-zA-Z]|\xff\xfe<\0|\xfe\xff\0<",
    "topaz": _BOM + rb"(?:[0-9A-Fa-f\s]{16,}+\Z|\d++\r?\n\d++\r?\n)",
    "3byte": _BOM + rb"p?(?:[`-o](?:[ -_]{3})++p?)++\s*+\Z",
    "escpos": rb"\x1dv0\0",
}
_PATTERNS = [(FORMATS[name], re.compile(mark, re.DOTALL)) for name, mark in _MARKS.items()]
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")


def by_name(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise FormatError(f"unknown format {name[:40]!r}: choose from {', '.join(FORMATS)}")
    return FORMATS[name.lower()]


def by_suffix(suffix: str) -> Format:
    for format in FORMATS.values():
        if suffix.lower() in format.suffixes:
            return format
    raise FormatError(f"the suffix {suffix!r} names no format: name one of {', '.join(FORMATS)}")


def by_content(data: bytes) -> Format:
    for format, pattern in _PATTERNS:
        if pattern.match(data):
            return format
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FormatError("the file is UTF-16 text: save it as UTF-8")
    if not _CONTROL_BYTE.search(data, 0, 4096):
        return FORMATS["csv"]
    if len(data) % 4 == 0 and b"\xff\xff\xff\xff" in data:
        return FORMATS["unifiedpos"]
    readable = ", ".join(format.name for format in FORMATS.values() if format.reads)
    raise FormatError(f"this is in no format that can be recognised: name one of {readable}")
