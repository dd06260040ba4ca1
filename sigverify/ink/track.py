"""A signature at an even rate, which is what the verifiers' features are computed from."""

from sigverify.errors import SignatureError
from sigverify.ink.signature import Signature
from sigverify.kernels.features import PRESSURE, resample
from sigverify.kernels.jit import Singles


def track_of(signature: Signature, hover: bool, curved: bool = False) -> Singles:
    """The rows X, Y, PRESSURE and DOWN at RATE, from first to last contact, through the lifts.

    Hover points count only with `hover`. The track starts at the origin and has unit size.
    A lift that was not seen is crossed in a straight line. With `curved`, the pen leaves and lands
    at the strokes' own velocities, so that the path is much the same had it stayed down.
    """
    s = signature
    pressure = s.t if s.pressure is None else s.pressure  # A stand-in, overwritten below.
    track = resample(s.t, s.x, s.y, s.contact, s.joined(), pressure, hover, curved)
    if not track.size:
        raise SignatureError("a signature needs two points with the pen down")
    if s.pressure is None:
        track[PRESSURE] = 0
    return track
