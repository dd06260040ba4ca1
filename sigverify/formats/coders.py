"""The functions that read and write each format in the catalogue."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name

from sigverify.ink.signature import Ink

# By name, so that a till imports only the formats that it uses: Pillow alone takes 6 MB.
_CODERS: dict[str, tuple[str | None, str]] = {
    "json": ("native:decode", "native:encode"),
    "csv": ("table:decode", "table:encode"),
    "svc2004": ("svc2004:decode", "svc2004:encode"),
    "iso19794": ("iso19794:decode", "iso19794:encode"),
    "inkml": ("inkml:decode", "inkml:encode"),
    "signature_pad": ("signature_pad:decode", "signature_pad:encode"),
    "unifiedpos": ("unifiedpos:decode", "unifiedpos:encode"),
    "points-be": ("unifiedpos:decode_big_endian", "unifiedpos:encode_big_endian"),
    "vector-text": ("unifiedpos:decode_text", "unifiedpos:encode_text"),
    "3byte": ("three_byte:decode", "three_byte:encode"),
    "topaz": ("topaz:decode", "topaz:encode"),
    "topaz-compressed": ("topaz:decode", "topaz:encode_compressed"),
    "svg": (None, "drawing:svg"),
    "png": ("image:decode", "raster:png"),
    "jpeg": ("image:decode", "raster:jpeg"),
    "tiff": ("image:decode", "raster:tiff"),
    "bmp": ("image:decode", "raster:bmp"),
    "escpos": (None, "raster:escpos"),
}


@cache
def decoder(format: str) -> Callable[[bytes], Ink] | None:
    name, _ = _CODERS[format]
    return resolve_name(f"{__package__}.{name}") if name else None


@cache
def encoder(format: str) -> Callable[[Ink], bytes]:
    _, name = _CODERS[format]
    function: Callable[[Ink], bytes] = resolve_name(f"{__package__}.{name}")
    return function
