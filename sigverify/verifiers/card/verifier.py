"""Enrols a signer into a card's payload, and judges signatures against one."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from sigverify.errors import EnrollmentError, ModelError, TemplateError
from sigverify.ink.signature import Signature
from sigverify.storage import require_same_model
from sigverify.verifier import OperatingPoint, Result
from sigverify.verifiers.base import PenVerifier
from sigverify.verifiers.card.codec import CONTEXT_EDGES, LEVELS, TOTAL, Codec, restore
from sigverify.verifiers.card.layout import Contents, Layout
from sigverify.verifiers.card.paths import PenPath, Target, distances, mean_path
from sigverify.verifiers.screening import STRANGER, Reference, set_aside
from sigverify.verifiers.thresholds import Thresholds, settings_of

VERSION = 1
OVERHEAD = 12
"""Bytes around the payload, in a template and in a sealed card alike."""
_ID_BYTES = 7
_CHECK_BYTES = 4
_DOES_NOT_FIT = "the signature is too long, intricate or variable for a card of this size"


class Limits(msgspec.Struct, frozen=True):
    stranger: float
    """A reference this far from the most central one is not the same signature."""
    usual_cost: tuple[float, float]
    """Bounds on a signer's own variation: a sloppy enrolment earns no more slack than this."""
    pressure_change: float
    """A cap, so that a pad with another pressure curve cannot outweigh the path."""


class Settings(msgspec.Struct, frozen=True):
    size: int
    limits: Limits
    pressure_weight: float
    with_pressure: Thresholds
    without_pressure: Thresholds
    most_references: Annotated[int, msgspec.Meta(ge=1)] = 1
    """As `Layout` has it. Cards of release 0.2.0 hold no count."""


@dataclass(frozen=True, eq=False, repr=False)
class CardTemplate:
    model_id: str
    payload: bytes
    contents: Contents
    fingerprints: ClassVar[tuple[bytes, ...]] = ()
    """A card has no room for them, so it cannot recognise a copy."""

    def to_bytes(self) -> bytes:
        """With an unkeyed check, for storage that is trusted. `cards.seal` makes a card."""
        body = bytes([VERSION]) + bytes.fromhex(self.model_id)[:_ID_BYTES] + self.payload
        return body + zlib.crc32(body).to_bytes(_CHECK_BYTES)


class CardVerifier(PenVerifier[CardTemplate]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._settings = settings_of(self._model, Settings)
        self.size = self._settings.size
        frequencies = self._model.arrays.get("frequencies", np.empty(0))
        if (
            frequencies.shape != (len(CONTEXT_EDGES) + 1, len(LEVELS))
            or frequencies.min() < 1
            or (frequencies.sum(axis=1) != TOTAL).any()
        ):
            raise ModelError(f"model {self.name!r} is not a card model")
        most = self._settings.most_references
        self._layout = Layout(Codec(frequencies), self.size - OVERHEAD, most)

    def _check(self, references: Sequence[Reference]) -> None:
        _, strays = self._central([PenPath.of(reference.signature) for reference in references])
        if 2 * sum(strays) >= len(strays):
            raise EnrollmentError("the references are not all the same signature")
        set_aside([STRANGER if stray else None for stray in strays])

    def _central(self, traces: Sequence[PenPath]) -> tuple[PenPath, list[bool]]:
        """The trace nearest to the others, and which are too far from it to be the same."""
        apart = distances(traces)
        central = int(apart.sum(axis=0).argmin())
        return traces[central], (apart[:, central] > self._settings.limits.stranger).tolist()

    def _build(self, references: list[Reference], learned: list[Reference]) -> CardTemplate:
        """A card is written once, so `learned` is not used."""
        traces = [PenPath.of(reference.signature) for reference in references]
        central, strays = self._central(traces)
        traces = [trace for trace, stray in zip(traces, strays, strict=True) if not stray]
        template = self.template_from_payload(make_payload(self._layout, traces, central))
        own = _normalised(template.contents.usual_cost, template.contents, self._settings.limits)
        if own > self._settings.without_pressure.at(len(traces)).lenient:
            raise EnrollmentError(_DOES_NOT_FIT)
        return template

    def _judge(self, template: CardTemplate, signature: Signature, point: OperatingPoint) -> Result:
        settings, trace = self._settings, PenPath.of(signature)
        cost, change = measure(template.contents, trace, settings.limits)
        if math.isnan(change):
            thresholds, distance = settings.without_pressure, cost
        else:
            thresholds, distance = settings.with_pressure, cost + settings.pressure_weight * change
        result = thresholds.at(template.contents.references).result(distance, point)
        return Result(result.verdict, result.score, result.reason)

    def _unpack(self, data: bytes) -> CardTemplate:
        body, check = data[:-_CHECK_BYTES], data[-_CHECK_BYTES:]
        if len(data) <= OVERHEAD or zlib.crc32(body) != int.from_bytes(check):
            raise TemplateError(
                "this is not an unsealed card template: it is damaged, or another model made it"
            )
        if body[0] != VERSION:
            raise TemplateError(f"this release does not read card templates of version {body[0]}")
        require_same_model(self.model_id[: 2 * _ID_BYTES], body[1 : 1 + _ID_BYTES].hex())
        return self.template_from_payload(bytes(body[1 + _ID_BYTES :]))

    def template_from_payload(self, payload: bytes) -> CardTemplate:
        if len(payload) != self.size - OVERHEAD:
            raise TemplateError(f"the template is damaged: {self.name} makes {self.size} bytes")
        return CardTemplate(self.model_id, payload, self._layout.unpack(payload))


def make_payload(layout: Layout, traces: Sequence[PenPath], central: PenPath) -> bytes:
    levels, steps = layout.compress(mean_path(traces, central))
    if not levels:
        raise EnrollmentError(_DOES_NOT_FIT)
    target = Target(restore(levels, steps), decoded=True)
    usual_cost = float(np.mean(np.log([target.cost(trace) for trace in traces])))
    pressure = float(np.mean([trace.pressure for trace in traces]))
    return layout.pack(levels, steps, usual_cost, pressure, len(traces))


def measure(contents: Contents, trace: PenPath, limits: Limits) -> tuple[float, float]:
    """The path's log cost, less half the signer's usual one, and the change in log pressure."""
    cost = _normalised(math.log(contents.target.cost(trace)), contents, limits)
    return cost, float(np.minimum(abs(trace.pressure - contents.pressure), limits.pressure_change))


def _normalised(log_cost: float, contents: Contents, limits: Limits) -> float:
    low, high = limits.usual_cost
    return log_cost - min(max(contents.usual_cost, low), high) / 2
