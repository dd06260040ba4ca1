"""Sorts a signer's signatures into variants, and leaves out those that would help a forger."""

import math
from collections.abc import Sequence

import numpy as np

from sigverify.calibration import PASS_SCORES
from sigverify.verifier import MAX_VARIANTS, OperatingPoint
from sigverify.verifiers.screening import MAX_TEMPO_RATIO, STRANGER, set_aside
from sigverify.verifiers.tdnn.encoder import View
from sigverify.verifiers.tdnn.gallery import Gallery
from sigverify.verifiers.tdnn.scoring import LEARNABLE, Scorer
from sigverify.verifiers.tdnn.template import Specimen, Variant

MAX_STRANGENESS = -2.7
"""One writer's signatures are nearly always closer than this, and two writers' farther."""
MIN_AGREEMENT = PASS_SCORES[OperatingPoint.BALANCED]
"""The score that the other references must give each one."""
_SIMILAR_TEMPO = 1.3
_PLAINEST = View(pressure=False, hover=False)


def require_one_signature(scorer: Scorer, references: Sequence[Specimen]) -> None:
    """Sets aside those that are far from most of the others around the most central one."""
    if len(references) > 1:
        gallery = _gallery(scorer, references)
        alike = np.array(list(map(gallery.strangeness, gallery.own_matches()))) <= MAX_STRANGENESS
        core = alike[np.argmax(alike.sum(axis=1))]
        far = 2 * alike[:, core].sum(axis=1) < core.sum()
        set_aside([STRANGER if stranger else None for stranger in far])


def group(
    scorer: Scorer, references: Sequence[Specimen], confirmed: Sequence[Specimen]
) -> list[list[Specimen]]:
    """The references of each variant. A confirmed signature that is unlike all starts one."""
    groups = [_agreeing(scorer, references)] if references else []
    for specimen in confirmed:
        galleries = [_gallery(scorer, members) for members in groups]
        far = [each.strangeness(each.match(specimen.inked)).min() for each in galleries]
        if min(far, default=math.inf) <= MAX_STRANGENESS:
            groups[int(np.argmin(far))].append(specimen)
        elif len(groups) < MAX_VARIANTS:
            groups.append([specimen])
    return list(map(_without_slow_outlier, groups))


def build_variants(
    scorer: Scorer, groups: Sequence[Sequence[Specimen]], learned: Sequence[Specimen]
) -> list[Variant]:
    """Each learned signature joins the variant that it matches best, if that accepts it."""
    variants = [scorer.profiled(Variant(members)) for members in groups]
    joining: list[list[Specimen]] = [[] for _ in variants]
    for specimen in learned:
        scores = [scorer.score(variant, specimen) for variant in variants]
        if max(scores) >= LEARNABLE:
            joining[int(np.argmax(scores))].append(specimen)
    return [
        Variant(variant.references, added, variant.profiles) if added else variant
        for variant, added in zip(variants, joining, strict=True)
    ]


def _agreeing(scorer: Scorer, references: Sequence[Specimen]) -> list[Specimen]:
    """Leaves out the least typical reference while the rest reject it, but keeps most of them.

    A forgery or a sloppy signature would widen the spread, and be the nearest match for others
    like it.
    """
    kept = list(references)
    while len(kept) > max(len(references) // 2 + 1, 2):
        suspect = kept[int(_gallery(scorer, kept).own_costs().argmax())]
        rest = [own for own in kept if own is not suspect]
        if scorer.score(scorer.profiled(Variant(rest)), suspect) >= MIN_AGREEMENT:
            break
        kept = rest
    return kept


def _without_slow_outlier(members: list[Specimen]) -> list[Specimen]:
    """Forgers are slow. A signer who has slowed down shows it twice, and both are then kept."""
    *others, slowest = sorted(members, key=lambda own: own.inked.seconds)
    seconds = [own.inked.seconds for own in others]
    if others and slowest.inked.seconds > max(
        MAX_TEMPO_RATIO * float(np.median(seconds)), _SIMILAR_TEMPO * seconds[-1]
    ):
        return [own for own in members if own is not slowest]
    return members


def _gallery(scorer: Scorer, members: Sequence[Specimen]) -> Gallery:
    return scorer.gallery(Variant(members), _PLAINEST)
