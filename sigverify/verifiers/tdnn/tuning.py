"""What calibration measured on unseen writers, and how it turns cues into a distance."""

from itertools import pairwise

import msgspec
import numpy as np

from sigverify.calibration import Calibration
from sigverify.verifiers.tdnn.gallery import Cues

LEVEL_LIMIT = 0.6
"""Pressing harder or softer counts only this far, because another pad may read differently."""


class Fusion(msgspec.Struct, frozen=True):
    """A spread is the log cost of a reference against the signer's others."""

    usual_spread: float
    widest_spread: float
    spread_weight: float
    level_weight: float
    motion_limit: float
    """Motion counts only beyond this, where almost no genuine signature lies."""

    def believed(self, spread: float, references: int) -> float:
        """Few references say little, and sloppy ones must not buy a lax threshold."""
        trust = (references - 1) / references
        return min(self.usual_spread + trust * (spread - self.usual_spread), self.widest_spread)

    def distance(self, cues: Cues, spread: float, references: int) -> float:
        return (
            cues.cost
            - self.spread_weight * self.believed(spread, references)
            + self.level_weight * min(cues.level, LEVEL_LIMIT)
            + max(cues.motion - self.motion_limit, 0)
        )


class Tuning(msgspec.Struct, frozen=True):
    """For pads with pressure, or for those without."""

    fusion: Fusion
    stranger: float
    """Two signatures with a motion cue above this are plainly not the same signature."""
    thresholds: dict[int, Calibration]
    """By the number of references."""

    def calibration(self, references: int) -> Calibration:
        """Thresholds move with the log of the count, and never relax beyond the measured ones."""
        spans = list(pairwise(sorted(self.thresholds)))
        low, high = next((span for span in spans if references <= span[1]), spans[-1])
        along = np.log(references / low) / np.log(high / low)
        a, b = (np.array(msgspec.structs.astuple(self.thresholds[n])) for n in (low, high))
        if references > high:
            return Calibration(*(b + (along - 1) * min((b - a).mean(), 0)).tolist())
        return Calibration(*(a + along * (b - a)).tolist())


class Settings(msgspec.Struct, frozen=True):
    with_pressure: Tuning | None
    """None if the corpus had no pressure, which the model then ignores."""
    without_pressure: Tuning
    recipe: dict[str, int | str]
    """How `sigverify train` made the model."""
