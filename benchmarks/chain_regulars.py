"""As `chain`, for customers with five learned signatures, all of which each sale reads."""

from collections.abc import Iterator

from benchmarks.chain import measure
from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    return measure(regulars=True)
