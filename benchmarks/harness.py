"""Ratios between our code and a baseline, timed turn about within one run."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

ROUNDS = 7
ROUND_SECONDS = 0.04


@dataclass(frozen=True)
class Row:
    """Costs, one for each round. With a baseline, the row is a ratio.

    `must` and `goal` are "times faster", or with `at_most` "times the baseline's cost".
    """

    what: str
    ours: Sequence[float]
    baseline: Sequence[float] = ()
    against: str = ""
    unit: str = "s"
    must: float | None = None
    goal: float | None = None
    at_most: bool = False

    @property
    def ratios(self) -> list[float]:
        pairs = zip(self.ours, self.baseline, strict=False)
        return sorted(ours / theirs if self.at_most else theirs / ours for ours, theirs in pairs)

    def reaches(self, target: float) -> bool:
        ratio = statistics.median(self.ratios)
        return ratio <= target if self.at_most else ratio >= target


def timings(
    *jobs: Callable[[], object],
    rounds: int = ROUNDS,
    clock: Callable[[], float] = time.process_time,
) -> list[list[float]]:
    """Seconds a call for each job in each round. Pass `time.perf_counter` for jobs that wait."""
    repeats = []
    for job in jobs:
        job()
        start = time.perf_counter()
        job()
        repeats.append(max(1, int(ROUND_SECONDS / (time.perf_counter() - start))))
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, count, times in zip(jobs, repeats, seconds, strict=True):
            start = clock()
            for _ in range(count):
                job()
            times.append((clock() - start) / count)
    return seconds
