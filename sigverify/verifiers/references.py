"""What every dynamic verifier asks of references before it enrols them."""

from collections.abc import Sequence

import numpy as np

from sigverify.errors import EnrollmentError
from sigverify.quality import retry_reason
from sigverify.signature import Ink, Signature, require_dynamics
from sigverify.verifier import MAX_REFERENCES

MIN_TURNS = 1.2
"""A circle makes one turn, and a tick or a Z less."""
_OUTLINE_POINTS = 48


def usable(references: Sequence[Ink]) -> list[Signature]:
    """Raises EnrollmentError for references that cannot be judged, or would protect nobody."""
    if not 1 <= len(references) <= MAX_REFERENCES:
        raise EnrollmentError(
            f"enrolment takes 1 to {MAX_REFERENCES} references, not {len(references)}"
        )
    signatures = [require_dynamics(reference) for reference in references]
    reasons = {i: reason for i, s in enumerate(signatures) if (reason := retry_reason(s))}
    if reasons:
        message = "; ".join(f"reference {i + 1}: {reason}" for i, reason in reasons.items())
        raise EnrollmentError(message, list(reasons))
    if np.median([turns(signature) for signature in signatures]) < MIN_TURNS:
        raise EnrollmentError("the signature is too simple to protect anyone")
    return signatures


def turns(signature: Signature) -> float:
    """How far the pen's heading swings either way, in whole turns, over a coarse outline."""
    path = (signature.x + 1j * signature.y)[signature.contact]
    travelled = np.abs(np.diff(path, prepend=path[0])).cumsum()
    steps = np.diff(np.interp(np.linspace(0, travelled[-1], _OUTLINE_POINTS), travelled, path))
    return float(np.abs(np.angle(steps[1:] * steps[:-1].conj())).sum() / (2 * np.pi))
