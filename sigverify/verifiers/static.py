"""Judges the shape of the ink alone, so scans, bare outlines and pen signatures can be mixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigverify.calibration import COPIED, retry
from sigverify.errors import EnrollmentError, TemplateError
from sigverify.imaging import matching
from sigverify.imaging.matching import Comparison, Outline, compare, difference
from sigverify.imaging.tracing import Illegible, trace
from sigverify.ink.signature import Ink, Picture, Shape, Signature
from sigverify.ink.simplicity import too_simple
from sigverify.kernels.jit import Singles
from sigverify.kernels.perceptron import Perceptron
from sigverify.storage import pack_template, unpack_template
from sigverify.verifier import MAX_LEARNED, MAX_REFERENCES, OperatingPoint, Result
from sigverify.verifiers import per_signer
from sigverify.verifiers.base import BaseVerifier
from sigverify.verifiers.per_signer import Cohort
from sigverify.verifiers.screening import COPY, TOO_SIMPLE, require_count, set_aside
from sigverify.verifiers.stroke_order import STEPS, Paths, StrokeOrder, shows_pace
from sigverify.verifiers.thresholds import Thresholds

NEURON = Perceptron.wired(matching.OVERVIEW)
NEURON_EPOCHS = 100
NEURON_DECAY = 0.1
NEURON_SHARE = 0.06
ORDER_SHARE = 0.6
"""Less than the pace's, which is 1: a thinned shape has corners that the pen never turned."""
TILTS = (-0.1, 0.0, 0.1)

SPREAD_SHARE = 0.55
"""How much of a writer's own variability is forgiven. All of it would favour their forgers."""
SPREADS = (0.3, 0.8)
USUAL_SPREAD = 0.55
SAME_INK = 0.1
RESCANNED = 0.25
"""Most second scans of a slip are closer than this, and no two signings in SVC2004 are."""
SAME_WRITER = 1.0
"""Two signatures of one writer are nearly always closer, and those of two writers farther."""
_PATH_ARRAYS = ("paths", "paced_paths")


class Settings(Thresholds, frozen=True):
    with_order: Thresholds | None = None
    """For a signature and references that all came as strokes. Models of 0.2.0 have none."""
    with_pace: Thresholds | None = None
    """For those whose points also show the pen's pace."""


class Drawing(NamedTuple):
    outline: Outline
    paths: Paths | None = None
    """None for a picture."""
    paced: bool = False
    """Whether the spacing of the points shows the pen's pace."""


@dataclass(frozen=True, eq=False, repr=False)
class StaticTemplate:
    model_id: str
    outlines: tuple[Outline, ...]
    spread: float
    """The usual difference between one reference and the rest."""
    weights: Singles
    order: StrokeOrder | None
    """None unless every reference came as strokes."""
    pace: StrokeOrder | None
    """None unless most of them also show the pen's pace."""
    fingerprints: ClassVar[tuple[bytes, ...]] = ()
    """A copy is known by its outline instead."""

    def to_bytes(self) -> bytes:
        arrays = {
            "outlines": np.hstack([outline.packed for outline in self.outlines]),
            "lengths": np.array([outline.packed.shape[1] for outline in self.outlines], np.uint16),
            "spread": np.array(self.spread),
            "weights": self.weights,
        }
        for name, order in zip(_PATH_ARRAYS, (self.order, self.pace), strict=True):
            if order:
                arrays[name] = np.array(order.paths, np.float16)
        return pack_template(self.model_id, arrays)


@dataclass(frozen=True)
class Method:
    """Builds and scores templates. Training uses it to find the thresholds."""

    cohort: Cohort
    model_id: str = ""
    compare: Callable[[Outline, Outline], Comparison] = compare
    """Training meets the same pairs again and again, and passes one that remembers them."""

    @staticmethod
    def prepare(ink: Ink) -> Drawing:
        outline, shape = Outline.of(trace(ink)), _shape(ink)
        return Drawing(outline, Paths.of(shape), shows_pace(shape)) if shape else Drawing(outline)

    def build(self, drawings: Sequence[Drawing], check: int = 0) -> StaticTemplate:
        """Raises EnrollmentError unless the first `check` drawings are one writer's, and differ."""
        outlines = tuple(drawing.outline for drawing in drawings)
        spread = self._spread(outlines, check) if len(outlines) > 1 else USUAL_SPREAD
        examples, targets = self.examples(outlines)
        rng = per_signer.generator_for(outlines[0].packed)
        weights = NEURON.fit_rprop(examples, targets, rng, epochs=NEURON_EPOCHS, decay=NEURON_DECAY)
        paths = [drawing.paths for drawing in drawings if drawing.paths]
        order = pace = None
        if len(paths) == len(drawings):
            order = StrokeOrder([own.by_curves for own in paths])
            if 2 * sum(drawing.paced for drawing in drawings) > len(drawings):
                pace = StrokeOrder([own.by_spacing for own in paths])
        return StaticTemplate(self.model_id, outlines, spread, weights[0], order, pace)

    def examples(self, outlines: Sequence[Outline]) -> tuple[Singles, list[int]]:
        own = [outline.overview(np.exp(1j * tilt)) for outline in outlines for tilt in TILTS]
        examples = np.vstack([self.cohort.standardise(np.array(own)), self.cohort.examples])
        return examples, [1] * len(own) + [0] * len(self.cohort.examples)

    def distance(self, template: StaticTemplate, drawing: Drawing) -> float:
        return self.judge(template, drawing)[0]

    def judge(self, template: StaticTemplate, drawing: Drawing) -> tuple[float, bool]:
        """The distance, and whether the drawing is a copy of one in the template."""
        outline, paths, paced = drawing
        comparisons = [self.compare(outline, reference) for reference in template.outlines]
        vote = NEURON.respond(template.weights, self.cohort.standardise(outline.overview())).item()
        unlike = log(difference(comparisons) + 1e-6) - SPREAD_SHARE * log(template.spread)
        if paths and paced and template.pace:
            unlike += template.pace.distance(paths.by_spacing)
        elif paths and template.order:
            unlike += ORDER_SHARE * template.order.distance(paths.by_curves)
        # A very steady hand differs less from itself than two scans do, so its limit is lower.
        limit = min(RESCANNED, template.spread / 2) if len(comparisons) > 1 else SAME_INK
        return unlike + NEURON_SHARE * (1 - vote), min(map(_cost, comparisons)) < limit

    def _spread(self, outlines: Sequence[Outline], check: int) -> float:
        costs = np.zeros((len(outlines), len(outlines)))
        differences = []
        for row, outline in enumerate(outlines):
            others = [index for index in range(len(outlines)) if index != row]
            comparisons = [self.compare(outline, outlines[index]) for index in others]
            costs[row, others] = list(map(_cost, comparisons))
            differences.append(difference(comparisons))
        if check:
            copies = np.tril(costs[:check, :check] < SAME_INK, -1)
            set_aside([COPY if row.any() else None for row in copies])
            per_signer.require_one_writer(costs[:check, :check] < SAME_WRITER)
        return float(np.exp(np.log(np.clip(differences, *SPREADS)).mean()))


def _cost(comparison: Comparison) -> float:
    ours, theirs = comparison
    return float(ours.mean()) + theirs


class StaticVerifier(BaseVerifier[StaticTemplate]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.method = Method(Cohort.of(self._model, matching.OVERVIEW), self.model_id)
        self._settings = self._model.settings_as(Settings)

    def enroll(
        self, references: Sequence[Ink], learned: Sequence[Ink] = (), confirmed: Sequence[Ink] = ()
    ) -> StaticTemplate:
        drawings = filter(None, self._screened(references, confirmed))
        recent = [x for x in map(self._drawing, learned[-MAX_LEARNED:]) if isinstance(x, Drawing)]
        return self.method.build([*drawings, *recent], len(references))

    def variants(self, references: Sequence[Ink], confirmed: Sequence[Ink]) -> list[int | None]:
        return [0 if drawing else None for drawing in self._screened(references, confirmed)]

    def _verify(self, template: StaticTemplate, ink: Ink, point: OperatingPoint) -> Result:
        if isinstance(drawing := self._drawing(ink), str):
            return retry(drawing)
        distance, copied = self.method.judge(template, drawing)
        paced = drawing.paced and template.pace and self._settings.with_pace
        ordered = drawing.paths and template.order and self._settings.with_order
        calibration = (paced or ordered or self._settings).at(len(template.outlines))
        return COPIED if copied else calibration.result(distance, point)

    def _unpack(self, data: bytes) -> StaticTemplate:
        match arrays := unpack_template(self.model_id, data):
            case {"outlines": packed, "lengths": lengths, "spread": spread, "weights": weights} if (
                [array.dtype.char for array in (packed, lengths, weights)] == ["h", "H", "f"]
                and (lengths.ndim, spread.ndim, weights.shape) == (1, 0, (NEURON.size,))
                and 1 <= len(lengths) <= MAX_REFERENCES + MAX_LEARNED
                and 0 < lengths.min() <= lengths.max() <= matching.MAX_POINTS
                and packed.shape == (3, lengths.sum())
                and 0 < spread < 1
                and all(
                    arrays[name].shape == (len(lengths), 4, STEPS)
                    for name in _PATH_ARRAYS
                    if name in arrays
                )
            ):
                parts = np.hsplit(packed, lengths.cumsum()[:-1].tolist())
                outlines = tuple(Outline(part.copy()) for part in parts)
                order, pace = (_stroke_order(arrays.get(name)) for name in _PATH_ARRAYS)
                return StaticTemplate(self.model_id, outlines, float(spread), weights, order, pace)
        raise TemplateError("the template is damaged (malformed contents)")

    def _screened(
        self, references: Sequence[Ink], confirmed: Sequence[Ink]
    ) -> list[Drawing | None]:
        """As `screen_references`, for any kind of ink."""
        require_count(references, confirmed)
        found = list(map(self._drawing, references))
        set_aside([x if isinstance(x, str) else None for x in found])
        if _too_simple(references):
            raise EnrollmentError(TOO_SIMPLE)
        found += [TOO_SIMPLE if _too_simple([ink]) else self._drawing(ink) for ink in confirmed]
        usable = [n for n, x in enumerate(found) if isinstance(x, Drawing)]
        if not usable:
            raise EnrollmentError(str(found[-1]))
        too_old = usable[len(references) :][: max(len(usable) - MAX_REFERENCES, 0)]
        return [None if isinstance(x, str) or n in too_old else x for n, x in enumerate(found)]

    def _drawing(self, ink: Ink) -> Drawing | str:
        """The drawing, or why the ink cannot be judged."""
        try:
            drawing = self.method.prepare(ink)
        except Illegible as reason:
            return str(reason)
        if not self._settings.with_order:
            return Drawing(drawing.outline)
        return drawing if self._settings.with_pace else drawing._replace(paced=False)


def _stroke_order(paths: NDArray[Any] | None) -> StrokeOrder | None:
    return None if paths is None else StrokeOrder(list(paths.astype(np.float32).clip(-2, 2)))


def _shape(ink: Ink) -> Shape | None:
    return None if isinstance(ink, Picture) else ink.shape() if isinstance(ink, Signature) else ink


def _too_simple(inks: Sequence[Ink]) -> bool:
    """Pictures have no order of strokes to tell it by."""
    shapes = [shape for shape in map(_shape, inks) if shape and shape.strokes]
    return bool(shapes) and too_simple(shapes)
