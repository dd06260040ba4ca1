"""Synthetic writers and forgers, from the sigma-lognormal model of handwriting. NumPy only."""

from sigverify.synthesis.writer import Writer

__all__ = ["Writer"]
