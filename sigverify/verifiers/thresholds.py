"""Thresholds that depend on how many references a template has."""

from dataclasses import replace
from typing import Any, TypeVar

import msgspec
import numpy as np

from sigverify.calibration import Calibration
from sigverify.storage import Model

SettingsT = TypeVar("SettingsT")


class Thresholds(msgspec.Struct, frozen=True):
    """More references bring forgeries closer too, so each number of them has its own thresholds."""

    references: list[int]
    """Rising."""
    calibrations: list[Calibration]

    def __post_init__(self) -> None:
        if not 0 < len(self.references) == len(self.calibrations):
            raise ValueError("each number of references needs one calibration")

    def at(self, references: int) -> Calibration:
        """They move with the log of the count. Past the largest measured, they may only tighten."""
        if references in self.references:
            return self.calibrations[self.references.index(references)]
        place, known = np.log(references), np.log(self.references)
        table = np.array(list(map(msgspec.structs.astuple, self.calibrations)))
        row = np.array([np.interp(place, known, column) for column in table.T])
        if place > known[-1] > known[0]:
            slope = (table[-1] - table[-2]).mean() / (known[-1] - known[-2])
            row += min(slope, 0) * (place - known[-1])
        return Calibration(*row.tolist())


def settings_of(model: Model, kind: type[SettingsT]) -> SettingsT:
    """Where a model of release 0.2.0 has one calibration, that holds for any count."""

    def migrated(setting: Any) -> Any:
        single = isinstance(setting, dict) and "balanced" in setting
        return {"references": [1], "calibrations": [setting]} if single else setting

    settings = {name: migrated(setting) for name, setting in model.settings.items()}
    return replace(model, settings=settings).settings_as(kind)
