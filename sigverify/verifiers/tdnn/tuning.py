"""What training measured on unseen writers, and how that turns cues into a distance."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from sigverify.calibration import Calibration
from sigverify.storage import Model
from sigverify.verifiers.tdnn.gallery import Cues, Profile
from sigverify.verifiers.thresholds import Thresholds


@dataclass(frozen=True)
class Weights:
    """One for each field of `Cues`, then of `Profile`."""

    cost: float = 0.0
    motion: float = 0.0
    skipped: float = 0.0
    less_ink: float = 0.0
    slower: float = 0.0
    pauses: float = 0.0
    harder: float = 0.0
    softer: float = 0.0
    spread: float = 0.0
    aspect: float = 0.0


class Fusion(msgspec.Struct, frozen=True):
    single: Weights
    """For a signer with one reference."""
    several: Weights
    usual_spread: float
    widest_spread: float
    motion_limit: float
    """Motion counts only beyond this, where almost no genuine signature lies."""

    def spread(self, profile: Profile, references: int) -> float:
        """Few references say little, and sloppy ones must not buy a lax threshold."""
        trust = (references - 1) / references
        believed = self.usual_spread + trust * (profile.spread - self.usual_spread)
        return min(believed, self.widest_spread)

    def distance(self, cues: Cues, profile: Profile, references: int, learned: int = 0) -> float:
        weights = self.single if references + learned == 1 else self.several
        return (
            weights.cost * cues.cost
            + weights.motion * max(cues.motion - self.motion_limit, 0)
            + weights.skipped * cues.skipped
            + weights.less_ink * cues.less_ink
            + weights.slower * cues.slower
            + weights.pauses * cues.pauses
            + weights.harder * cues.harder
            + weights.softer * cues.softer
            + weights.spread * self.spread(profile, references)
            + weights.aspect * profile.aspect
        )


class Tuning(msgspec.Struct, frozen=True):
    """For pads with pressure, or for those without."""

    fusion: Fusion
    thresholds: dict[int, Calibration]
    """By the number of references."""

    def calibration(self, references: int) -> Calibration:
        counts = sorted(self.thresholds)
        return Thresholds(counts, [self.thresholds[count] for count in counts]).at(references)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    with_pressure: Tuning | None
    """None if the corpus had no pressure, which the model then ignores."""
    without_pressure: Tuning
    recipe: dict[str, int | str]
    """How `sigverify train` made the model."""
    first_design: bool = True
    """That of release 0.2.0: straight lifts, frames of equal weight, and their mean cost."""

    @classmethod
    def of(cls, model: Model) -> "Settings":
        settings = {name: _migrated(value) for name, value in model.settings.items()}
        return replace(model, settings=settings).settings_as(cls)


def _migrated(setting: Any) -> Any:
    """A tuning of release 0.2.0 is one of ours in which most weights are zero."""
    match setting:
        case {"fusion": {"spread_weight": float(spread), "level_weight": level} as fusion}:
            weights = {"cost": 1, "motion": 1, "harder": level, "softer": level, "spread": -spread}
            return setting | {"fusion": fusion | {"single": weights, "several": weights}}
    return setting
