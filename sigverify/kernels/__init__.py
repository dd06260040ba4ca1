"""The Numba kernels: features, the TDNN forward pass and alignment."""


def compile_all(model: str = "default") -> None:
    """Compiles, or loads from the cache, every kernel that enrolment and a verdict need."""
    import numpy as np

    from sigverify import Signature, load

    # Not synthetic writers: importing numpy.random would cost the daemon megabytes.
    def loops(pace: float) -> Signature:
        t = np.arange(150) / 100
        phase = 20 * t + np.sin(pace * t)
        return Signature(t, 30 * t + 4 * np.sin(phase), 8 * np.cos(phase), t >= 0, rate=100.0)

    verifier = load(model)
    template = verifier.template_from_bytes(verifier.enroll([loops(3)]).to_bytes())
    verifier.verify(template, loops(7))
