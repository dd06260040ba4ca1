"""Enrolment and verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import msgspec
import numpy as np

from sigverify.calibration import PASS_SCORES, REPLAYED, Calibration, retry
from sigverify.copies import fingerprint, is_copy
from sigverify.errors import EnrollmentError, SignatureError, TemplateError
from sigverify.quality import retry_reason
from sigverify.signature import Floats, Ink, Signature, require_dynamics
from sigverify.storage import Model, require_same_model
from sigverify.verifier import MAX_LEARNED, OperatingPoint, Result
from sigverify.verifiers.references import usable
from sigverify.verifiers.tdnn.encoder import Encoder, Trace, View
from sigverify.verifiers.tdnn.gallery import SPREAD_POWER, Gallery, Spreads
from sigverify.verifiers.tdnn.template import (
    Specimen,
    Template,
    richest_view,
    shows_hover,
    views_within,
)


class Tuning(msgspec.Struct, frozen=True):
    """What calibration measured on unseen writers, for pads with pressure or for those without."""

    spreads: Spreads
    stranger: float
    """Two signatures with a log cost above this are plainly not the same signature."""
    thresholds: dict[int, Calibration]
    """By the number of references."""

    def calibration(self, references: int) -> Calibration:
        """Thresholds move with the log of the count, and never relax beyond the measured ones."""
        counts = sorted(self.thresholds)
        spans = list(pairwise(counts))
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


class TdnnVerifier:
    def __init__(self, model: Model) -> None:
        self.name, self.model_id, self.trained_on = model.name, model.id, model.trained_on
        self.encoder = Encoder(model.arrays)
        settings = model.settings_as(Settings)
        self._tunings = list(filter(None, (settings.without_pressure, settings.with_pressure)))
        self._calibrations = [cache(tuning.calibration) for tuning in self._tunings]

    def enroll(self, references: Sequence[Ink], learned: Sequence[Ink] = ()) -> Template:
        specimens = [Specimen.of(signature) for signature in usable(references)]
        prints = [specimen.fingerprint for specimen in specimens]
        if copies := [n for n in range(len(prints)) if is_copy(prints[n], prints[:n])]:
            raise EnrollmentError(_about(copies, "a copy of an earlier one"), copies)
        template = Template(self.model_id, specimens, len(specimens), {})
        views = views_within(richest_view(specimens))
        for n, view in enumerate(view for view in views if view.pressure < len(self._tunings)):
            template.spreads[view], pairs = self.gallery(template, view).spread()
            if n == 0 and (strangers := _strangers(pairs, self._tunings[view.pressure].stranger)):
                message = _about(strangers, "not the same signature as the others")
                raise EnrollmentError(message, strangers)
        signatures = map(require_dynamics, learned[-MAX_LEARNED:])
        kept = [Specimen.of(s) for s in signatures if self.verify(template, s).score >= _LEARNABLE]
        return replace(template, specimens=specimens + kept, galleries={}) if kept else template

    def verify(
        self,
        template: Template,
        signature: Ink,
        operating_point: OperatingPoint = OperatingPoint.BALANCED,
    ) -> Result:
        signature = require_dynamics(signature)
        self._require_ours(template)
        if reason := retry_reason(signature):
            return retry(reason)
        if is_copy(fingerprint(signature), [s.fingerprint for s in template.specimens]):
            return REPLAYED
        view, trace = self._shared_view(template, signature)
        gallery, enrolled = self.gallery(template, view), template.enrolled
        shares, count = gallery.shares(trace), len(gallery.frames)
        allowance = SPREAD_POWER * self._spread(template, view)
        calibration = self._calibrations[view.pressure]
        anchor = calibration(enrolled)
        distance = gallery.cost(trace, shares, enrolled) - allowance
        result = anchor.result(distance, operating_point)
        if count == enrolled:
            return result
        # Learning can win a signature one operating point at most, so the references stay in charge.
        drifted = gallery.cost(trace, shares, count) - allowance
        drifted += anchor.balanced - calibration(count).balanced
        bounded = max(drifted, distance - (anchor.lenient - anchor.balanced))
        outcome = anchor.result(bounded, operating_point)
        return replace(outcome, confident=outcome.confident and result.score >= _LEARNABLE)

    def template_from_bytes(self, data: bytes) -> Template:
        return Template.from_bytes(self.model_id, data)

    def departures(self, template: Template, signature: Ink) -> Floats:
        """For each point, its cost against the nearest reference: about 1 is usual for the signer."""
        signature = require_dynamics(signature)
        self._require_ours(template)
        if reason := retry_reason(signature):
            raise SignatureError(reason)
        view, trace = self._shared_view(template, signature)
        nearest = self.gallery(template, view).shares(trace).min(axis=0).astype(np.float64)
        window = np.hanning(9) / np.hanning(9).sum()
        smooth = np.convolve(np.pad(nearest.clip(0), len(window) // 2, "edge"), window, "valid")
        first, last = signature.t[signature.contact][[0, -1]]
        times = np.linspace(first, last, len(smooth))
        usual = float(np.exp(self._spread(template, view)))
        return np.interp(signature.t, times, smooth / usual)

    def gallery(self, template: Template, view: View) -> Gallery:
        if view not in template.galleries:
            traces = [specimen.trace(view) for specimen in template.specimens]
            traces = [trace for trace in traces if trace.has_pressure or not view.pressure]
            template.galleries[view] = Gallery(
                self.encoder, traces, template.enrolled, view.pressure
            )
        return template.galleries[view]

    def _spread(self, template: Template, view: View) -> float:
        spreads = self._tunings[view.pressure].spreads
        return spreads.believed(template.spreads[view], template.enrolled)

    def _shared_view(self, template: Template, signature: Signature) -> tuple[View, Trace]:
        hover = View(False, True) in template.spreads and shows_hover(signature)
        trace = Trace.of(signature, hover)
        return View(trace.has_pressure and View(True, hover) in template.spreads, hover), trace

    def _require_ours(self, template: object) -> None:
        if not isinstance(template, Template):
            raise TemplateError("the template was made by another method: enrol again")
        require_same_model(self.model_id, template.model_id)


_LEARNABLE = PASS_SCORES[OperatingPoint.BALANCED]
"""What the references alone must make of a signature before it is learned."""


def _strangers(pairs: Floats, limit: float) -> list[int]:
    """The references that are far from most of the others around the most central one."""
    alike = (pairs + pairs.T) / 2 <= limit
    np.fill_diagonal(alike, True)
    core = alike[np.argmax(alike.sum(axis=1))]
    return np.flatnonzero(2 * alike[:, core].sum(axis=1) < core.sum() + (~core)).tolist()


def _about(references: Sequence[int], fault: str) -> str:
    return "; ".join(f"reference {n + 1}: {fault}" for n in references)
