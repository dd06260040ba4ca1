"""The fields of a card's payload, packed as the mixed-radix digits of one integer."""

import math
from dataclasses import dataclass

import numpy as np

from sigverify.errors import TemplateError
from sigverify.kernels.features import MAX_STEPS, MIN_STEPS
from sigverify.verifiers.card.codec import Codec, Path, restore
from sigverify.verifiers.card.paths import Target


@dataclass(frozen=True)
class _Field:
    """A logarithm, stored as one of `count` even steps. One more digit stands for NaN."""

    low: float
    high: float
    count: int

    def digit(self, value: float) -> int:
        if math.isnan(value):
            return self.count
        share = (value - math.log(self.low)) / math.log(self.high / self.low)
        return round(min(max(share, 0), 1) * (self.count - 1))

    def value(self, digit: int) -> float:
        if digit == self.count:
            return math.nan
        return math.log(self.low) + math.log(self.high / self.low) * digit / (self.count - 1)


_STEPS = _Field(MIN_STEPS, MAX_STEPS, 160)
_USUAL_COST = _Field(0.3, 5.0, 64)
_PRESSURE = _Field(0.02, 1.0, 128)
_FIELDS = (_STEPS, _USUAL_COST, _PRESSURE)
_FIELD_COMBINATIONS = math.prod(field.count + 1 for field in _FIELDS)


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    target: Target
    usual_cost: float
    """The logarithm of the references' own cost against the target."""
    pressure: float
    references: int


@dataclass(frozen=True)
class Layout:
    codec: Codec
    size: int
    """Bytes."""
    most_references: int
    """The count of references is stored up to this. At 1 it takes no room."""

    def compress(self, path: Path) -> tuple[list[int], int]:
        """The levels that fit the payload, and the path's length as stored."""
        steps = round(math.exp(_STEPS.value(_STEPS.digit(math.log(len(path))))))
        stretched = np.interp(np.linspace(0, len(path) - 1, steps), np.arange(len(path)), path)
        room = 256**self.size // (_FIELD_COMBINATIONS * self.most_references)
        return self.codec.quantise(np.asarray(stretched, np.complex128), room), steps

    def pack(
        self, levels: list[int], steps: int, usual_cost: float, pressure: float, references: int
    ) -> bytes:
        code = self.codec.encode(levels)
        for field, value in zip(_FIELDS, (math.log(steps), usual_cost, pressure), strict=True):
            code = code * (field.count + 1) + field.digit(value)
        code = code * self.most_references + min(references, self.most_references) - 1
        return code.to_bytes(self.size)

    def unpack(self, payload: bytes) -> Contents:
        code, further_references = divmod(int.from_bytes(payload), self.most_references)
        values = []
        for field in reversed(_FIELDS):
            code, digit = divmod(code, field.count + 1)
            values.append(field.value(digit))
        length, usual_cost, pressure = reversed(values)
        if math.isnan(length + usual_cost):
            raise TemplateError("the template is damaged (malformed contents)")
        steps = round(math.exp(length))
        if not any(levels := self.codec.decode(code, steps)):
            raise TemplateError("the template is damaged (it holds no path)")
        target = Target(restore(levels, steps), decoded=True)
        return Contents(target, usual_cost, pressure, 1 + further_references)
