"""Tells ink from paper, whatever the paper's shade and however it is lit."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sigverify.kernels import raster

MIN_CONTRAST = 0.06


def ink_mask(page: Image.Image) -> NDArray[np.uint8]:
    """1 where a grey image has ink, inside an added border of `raster.BORDER`."""
    levels = np.asarray(page, np.float32)
    block = max(3, max(page.size) // 90)
    coarse = np.asarray(page.reduce(block), np.float32)
    if _is_negative(levels, coarse):
        levels, coarse = 255 - levels, 255 - coarse
    # Closing wipes out thin dark lines and keeps shadows. The extra step of erosion keeps the
    # edge of a shadow, or of the slip itself, from passing for a stroke.
    closed = _sweep(np.minimum, _sweep(np.maximum, coarse, 3), 4)
    within = (0, 0, page.width / block, page.height / block)
    paper = np.asarray(Image.fromarray(closed).resize(page.size, Image.Resampling.BILINEAR, within))
    # Ink absorbs a share of the light, so the ratio does not depend on the paper.
    darkness = (paper - _smooth(levels)) / np.maximum(paper, max(0.4 * closed.max(), 1))
    sample = darkness.ravel()[:: 7 if darkness.size > 10_000 else 1]
    lower, middle = np.percentile(sample, [16, 50])
    darkness -= middle
    floor = max(MIN_CONTRAST, 4.5 * min(middle - lower, np.median(np.abs(sample - middle)) * 1.5))
    marks = darkness[darkness > 1.5 * floor]
    floor = max(floor, 0.2 * np.percentile(marks, 75)) if len(marks) else np.inf
    mask: NDArray[np.uint8] = raster.threshold(np.pad(darkness, raster.BORDER), float(floor))
    return mask


def _is_negative(levels: NDArray[np.float32], coarse: NDArray[np.float32]) -> bool:
    """Light lines on a dark ground, as against a light slip on a dark table."""
    darkest, ground, lightest = coarse.min(), np.median(coarse), levels.max()
    return bool(
        ground < 128
        and lightest - ground > 2 * (ground - darkest)
        and _sweep(np.minimum, coarse, 3).max() < (ground + lightest) / 2
    )


def _sweep(pick: np.ufunc, levels: NDArray[np.float32], reach: int) -> NDArray[np.float32]:
    """The least or greatest level in the square around each one."""
    for _ in range(2):
        padded = np.pad(levels, ((reach, reach), (0, 0)), "edge")
        levels = pick.reduce([padded[at : at + len(levels)] for at in range(2 * reach + 1)]).T
    return np.ascontiguousarray(levels)


def _smooth(levels: NDArray[np.float32]) -> NDArray[np.float32]:
    padded = np.pad(levels, 1, "edge")
    rows = padded[:-2] + padded[2:] + 2 * padded[1:-1]
    smooth: NDArray[np.float32] = (rows[:, :-2] + rows[:, 2:] + 2 * rows[:, 1:-1]) / np.float32(16)
    return smooth
