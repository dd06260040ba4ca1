"""Enrolment and verdicts."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sigverify.errors import SignatureError
from sigverify.ink.quality import retry_reason
from sigverify.ink.signature import Floats, Ink, require_dynamics
from sigverify.ink.tidying import tidy_up
from sigverify.storage import load_model, require_same_model, template_maker, unpack_template
from sigverify.verifier import MAX_LEARNED, OperatingPoint, Result, Verdict
from sigverify.verifiers.base import screen
from sigverify.verifiers.screening import Reference, screen_references, set_aside_copies
from sigverify.verifiers.tdnn import enrolment
from sigverify.verifiers.tdnn.completeness import AGREEING_SHARE, reaches_the_end
from sigverify.verifiers.tdnn.encoder import View
from sigverify.verifiers.tdnn.gallery import Match
from sigverify.verifiers.tdnn.scoring import Scorer
from sigverify.verifiers.tdnn.template import Specimen, Template, Variant, read_first_layout


class _Comparison(NamedTuple):
    """A signature against the variant that it matches best."""

    result: Result
    variant: Variant
    view: View
    match: Match


class TdnnVerifier:
    def __init__(self, folder: Path) -> None:
        model = load_model(folder)
        self.name, self.model_id, self.trained_on = model.name, model.id, model.trained_on
        self.scorer = Scorer(model)

    def enroll(
        self, references: Sequence[Ink], learned: Sequence[Ink] = (), confirmed: Sequence[Ink] = ()
    ) -> Template:
        screened = screen_references(references, confirmed)
        _, groups = self._grouped(screened, len(references))
        candidates = map(Reference.of, learned[-MAX_LEARNED:])
        recent = {
            self.scorer.specimen(own.tidied): own
            for own in candidates
            if not retry_reason(own.signature)
        }
        variants = enrolment.build_variants(self.scorer, groups, list(recent))
        known = [*filter(None, screened), *(recent[own] for v in variants for own in v.learned)]
        return Template(self.model_id, variants, [own.fingerprint for own in known])

    def variants(self, references: Sequence[Ink], confirmed: Sequence[Ink]) -> list[int | None]:
        specimens, groups = self._grouped(screen_references(references, confirmed), len(references))
        numbers = {own: number for number, members in enumerate(groups) for own in members}
        return [numbers.get(own) if own else None for own in specimens]

    def verify(
        self,
        template: Template,
        signature: Ink,
        operating_point: OperatingPoint = OperatingPoint.BALANCED,
    ) -> Result:
        require_same_model(self.model_id, template.model_id)
        tidied = tidy_up(signature := require_dynamics(signature))
        return (
            screen(template, signature, tidied.signature)
            or self._compare(template, self.scorer.specimen(tidied), operating_point).result
        )

    def is_complete(
        self,
        template: Template,
        signature: Ink,
        operating_point: OperatingPoint = OperatingPoint.BALANCED,
    ) -> bool:
        require_same_model(self.model_id, template.model_id)
        tidied = tidy_up(signature := require_dynamics(signature))
        if screen(template, signature, tidied.signature):
            return False
        result, variant, view, match = self._compare(
            template, self.scorer.specimen(tidied), operating_point
        )
        gallery = variant.galleries[view]
        departures = self.scorer.departures(variant, view, gallery.reference_costs(match))
        # Tidying hid these from the alignment, but the receipt must show them.
        dots = sorted(own.late_dots for own in variant.references)
        return (
            result.verdict == Verdict.ACCEPT
            and tidied.late_dots >= dots[math.ceil(AGREEING_SHARE * len(dots)) - 1]
            and reaches_the_end(gallery, match, departures)
        )

    def template_from_bytes(self, data: bytes) -> Template:
        maker = template_maker(data)
        if "enrolled" in (arrays := unpack_template(maker, data)):
            references, learned, prints = read_first_layout(arrays, self.scorer.specimen)
            groups = enrolment.group(self.scorer, references, ())
            variants = enrolment.build_variants(self.scorer, groups, learned)
            return Template(self.model_id, variants, prints)
        require_same_model(self.model_id, maker)
        template = Template.from_arrays(self.model_id, arrays)
        for variant in template.variants:
            # The likeliest gallery is built now, so that a till does it while the customer signs.
            self.scorer.gallery(variant, max(variant.profiles))
        return template

    def departures(self, template: Template, signature: Ink) -> Floats:
        """Each point's cost against the nearest reference: about 1 is usual for the signer."""
        require_same_model(self.model_id, template.model_id)
        tidied = tidy_up(signature := require_dynamics(signature))
        if reason := retry_reason(tidied.signature):
            raise SignatureError(reason)
        _, variant, view, match = self._compare(
            template, self.scorer.specimen(tidied), OperatingPoint.BALANCED
        )
        nearest = self.scorer.departures(variant, view, match.costs.min(axis=0))
        window = np.hanning(9) / np.hanning(9).sum()
        smooth = np.convolve(np.pad(nearest, len(window) // 2, "edge"), window, "valid")
        tidy_times = np.interp(np.arange(len(signature)), tidied.kept, tidied.signature.t)
        departures: Floats = np.interp(
            tidy_times, np.linspace(tidy_times[0], tidy_times[-1], len(smooth)), smooth
        )
        return departures

    def _grouped(
        self, screened: Sequence[Reference | None], enrolled: int
    ) -> tuple[list[Specimen | None], list[list[Specimen]]]:
        """A specimen for each entry, and the variants. The first `enrolled` may be set aside."""
        specimens = [self.scorer.specimen(own.tidied) if own else None for own in screened]
        usable = list(filter(None, specimens))
        set_aside_copies(list(filter(None, screened[:enrolled])))
        enrolment.require_one_signature(self.scorer, usable[:enrolled])
        return specimens, enrolment.group(self.scorer, usable[:enrolled], usable[enrolled:])

    def _compare(
        self, template: Template, specimen: Specimen, point: OperatingPoint
    ) -> _Comparison:
        comparisons = []
        for variant in template.variants:
            view, match = self.scorer.match(variant, specimen)
            result = self.scorer.judge(variant, view, match, point)
            comparisons.append(_Comparison(result, variant, view, match))
        return max(comparisons, key=lambda comparison: comparison.result.score)
