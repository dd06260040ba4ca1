"""Whether a signature holds enough to be judged at all."""

import numpy as np

from sigverify.signature import Signature

MIN_CONTACT_POINTS = 15
MIN_SECONDS = 0.2
MAX_LOSS_SECONDS = 0.05
MAX_LOSS_SHARE = 0.02
MIN_SIZE_MM = 2.0
MIN_BREADTH = 0.02


def retry_reason(signature: Signature) -> str | None:
    """Why the customer should sign again, or None if the signature can be judged."""
    if signature.longest_loss > MAX_LOSS_SECONDS + 1e-9:
        return f"the pad lost {signature.longest_loss * 1000:.0f} ms of the signature in a row"
    if signature.lost > MAX_LOSS_SHARE * (len(signature) + signature.lost):
        return f"the pad lost {signature.lost} of {len(signature) + signature.lost} samples"
    t, x, y = (values[signature.contact] for values in (signature.t, signature.x, signature.y))
    if len(t) < MIN_CONTACT_POINTS or t[-1] - t[0] < MIN_SECONDS:
        return "too short to be a signature"
    breadth, length = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(x, y))))
    if max(np.ptp(x), np.ptp(y)) <= (MIN_SIZE_MM if signature.scale_known else 0):
        return "a dot, not a signature"
    if breadth < MIN_BREADTH * length:
        return "a straight line, not a signature"
    return None
