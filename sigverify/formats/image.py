"""Scans and photographs: PNG, JPEG, TIFF and BMP."""

import io
import struct

import numpy as np
from PIL import BmpImagePlugin, Image, ImageOps, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from PIL.ImageFile import ImageFile

from sigverify.errors import FormatError
from sigverify.signature import MAX_PIXELS, Picture

MAX_SIDE = 30_000

# Named one by one: `Image.open` would try every other decoder, and applies a size limit of its own.
_DECODERS: dict[tuple[bytes, ...], type[ImageFile]] = {
    (b"\x89PNG\r\n\x1a\n",): PngImagePlugin.PngImageFile,
    (b"\xff\xd8\xff",): JpegImagePlugin.JpegImageFile,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): TiffImagePlugin.TiffImageFile,
    (b"BM",): BmpImagePlugin.BmpImageFile,
}
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, struct.error)


def decode(data: bytes) -> Picture:
    """The first page of an image file, upright and in grey."""
    decoder = next((kind for magic, kind in _DECODERS.items() if data.startswith(magic)), None)
    if decoder is None:
        raise FormatError("not a PNG, JPEG, TIFF or BMP image")
    try:
        with decoder(io.BytesIO(data)) as image:
            width, height = image.size
            if width * height <= MAX_PIXELS and max(width, height) <= MAX_SIDE:
                return Picture(np.asarray(_upright_grey(image)))
    except _DAMAGE as error:
        raise FormatError(f"the {decoder.format} image is damaged: {error}") from None
    raise FormatError(
        f"the image is {width:,} x {height:,} pixels, over the limit of {MAX_PIXELS:,} in all"
        f" or {MAX_SIDE:,} a side: crop it to the signature"
    )


def _upright_grey(image: Image.Image) -> Image.Image:
    image.draft("L", None)
    stored_size = image.size
    ImageOps.exif_transpose(image, in_place=True)
    grey = _grey(image)
    across, down = map(float, image.info.get("dpi", (1, 1)))
    # A fax has half as many rows to the inch as columns.
    if image.size == stored_size and down > 0 and 1.5 < across / down < 2.5:
        return grey.resize((round(grey.width * down / across) or 1, grey.height))
    return grey


def _grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255, and scanners fill anything from 10 to 16 of the bits.
        levels = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0).clip(0)
        if "transparency" in image.info:
            levels[levels == image.info["transparency"]] = 65_535
        levels *= 255 / (levels.max() or 1)
        return Image.fromarray(levels.round().astype(np.uint8))
    if image.mode == "LAB":
        return image.getchannel("L")
    if not image.has_transparency_data:
        return image.convert("L")
    grey, opacity = image.convert("RGBA").convert("LA").split()
    page = Image.new("L", image.size, 255)
    page.paste(grey, mask=opacity)
    if np.asarray(page).min() > 200:  # White ink, as an app in dark mode saves it.
        return ImageOps.invert(opacity)
    return page
