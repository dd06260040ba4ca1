"""Tells a whole signature from one whose writer has only paused.

An alignment always ends at both sequences' ends. So where a closing dot or underline has yet to
come, the signature's last frames are stretched over it, and match it badly.
"""

import numpy as np

from sigverify.ink.signature import Floats
from sigverify.kernels.features import DOWN
from sigverify.verifiers.tdnn.encoder import STRIDE, Trace
from sigverify.verifiers.tdnn.gallery import Gallery, Match

AGREEING_SHARE = 0.75
"""Of the references, whose ends the signature must reach."""
# Lengths are in frames of 20 ms.
_ENDING, _MAX_STRETCH = 6, 3
_LAST_STROKE, _MAX_MISSING_LIFT = 15, 2.0
_MAX_DEPARTURE = 6.5


def reaches_the_end(gallery: Gallery, match: Match, departures: Floats) -> bool:
    """`departures` is `gallery.reference_costs`, relative to what is usual for the signer."""
    frames, reached = len(match.frames), 0
    for number, reference in enumerate(gallery.traces):
        _, ours, theirs = match.steps[match.steps[:, 0] == number].T
        length = gallery.lengths[number]
        ending, last_stroke = (theirs[ours >= frames - n].min() for n in (_ENDING, _LAST_STROKE))
        missing_lift = _lifted(reference, last_stroke) - _lifted(match.trace, frames - _LAST_STROKE)
        reached += bool(
            length - ending - _ENDING <= _MAX_STRETCH
            and missing_lift <= _MAX_MISSING_LIFT
            and departures[number, :length][-_ENDING:].mean() <= _MAX_DEPARTURE
        )
    return reached >= AGREEING_SHARE * len(gallery.traces)


def _lifted(trace: Trace, first: int) -> float:
    """The frames from `first` on in which the pen is up."""
    return float(np.sum(1 - trace.track[DOWN, STRIDE * max(first, 0) :: STRIDE]))
