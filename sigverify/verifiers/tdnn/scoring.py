"""Judges a signature against one variant of a signer."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from sigverify.calibration import PASS_SCORES
from sigverify.ink.signature import Floats
from sigverify.ink.tidying import Tidied
from sigverify.kernels.jit import Singles
from sigverify.storage import Model
from sigverify.verifier import OperatingPoint, Result
from sigverify.verifiers.tdnn.encoder import Encoder, View
from sigverify.verifiers.tdnn.gallery import Gallery, Match
from sigverify.verifiers.tdnn.template import Specimen, Variant
from sigverify.verifiers.tdnn.tuning import Settings

LEARNABLE = PASS_SCORES[OperatingPoint.BALANCED]
"""What the references alone must make of a signature before it is learned."""


class Scorer:
    def __init__(self, model: Model) -> None:
        settings = Settings.of(model)
        self.encoder = Encoder(model.arrays, settings.first_design)
        # Indexed by whether pressure is used.
        self.tunings = list(filter(None, (settings.without_pressure, settings.with_pressure)))
        self._calibrations = [cache(tuning.calibration) for tuning in self.tunings]

    def specimen(self, tidied: Tidied) -> Specimen:
        return Specimen.of(tidied, curved=not self.encoder.first_design)

    def profiled(self, variant: Variant) -> Variant:
        """The variant, with a profile for each view that it can be judged in."""
        for view in variant.views(pressure=len(self.tunings) > 1):
            variant.profiles[view] = self.gallery(variant, view).profile()
        return variant

    def gallery(self, variant: Variant, view: View) -> Gallery:
        if view not in variant.galleries:
            traces = [own.trace(view) for own in (*variant.references, *variant.learned)]
            traces = [trace for trace in traces if trace.has_pressure or not view.pressure]
            enrolled = len(variant.references)
            variant.galleries[view] = Gallery(self.encoder, traces, enrolled, view.pressure)
        return variant.galleries[view]

    def match(self, variant: Variant, specimen: Specimen) -> tuple[View, Match]:
        """Pressure and hover count only where both sides have them."""
        hover = bool(specimen.hovering) and View(False, True) in variant.profiles
        trace = specimen.trace(View(False, hover))
        view = View(trace.has_pressure and View(True, hover) in variant.profiles, hover)
        return view, self.gallery(variant, view).match(trace)

    def judge(self, variant: Variant, view: View, match: Match, point: OperatingPoint) -> Result:
        gallery, profile = variant.galleries[view], variant.profiles[view]
        fusion, calibration = self.tunings[view.pressure].fusion, self._calibrations[view.pressure]
        enrolled, count = gallery.enrolled, len(gallery.traces)
        anchor = calibration(enrolled)
        distance = fusion.distance(gallery.cues(match, enrolled), profile, enrolled)
        result = anchor.result(distance, point)
        if count == enrolled:
            return result
        # Learning wins a signature one operating point at most: the references stay in charge.
        drifted = fusion.distance(gallery.cues(match, count), profile, enrolled, count - enrolled)
        drifted += anchor.balanced - calibration(count).balanced
        step = min(anchor.lenient - anchor.balanced, anchor.balanced - anchor.strict)
        outcome = anchor.result(max(drifted, distance - step), point)
        return replace(outcome, confident=outcome.confident and result.score >= LEARNABLE)

    def score(self, variant: Variant, specimen: Specimen) -> float:
        return self.judge(variant, *self.match(variant, specimen), OperatingPoint.BALANCED).score

    def departures(self, variant: Variant, view: View, costs: Singles) -> Floats:
        """Frames' costs, in units of what is usual for the signer."""
        usual = self.tunings[view.pressure].fusion.spread(
            variant.profiles[view], len(variant.references)
        )
        return costs.astype(np.float64) / math.exp(usual)
