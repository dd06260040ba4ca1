"""How fast the default verifier is evaluated, on a small corpus and on one ten times the size."""

from collections.abc import Iterator
from functools import partial

import sigverify
from benchmarks.harness import Row, timings
from sigverify import synthesis
from sigverify.evaluation import Protocol, Writer, evaluate, summarise


def writer(seed: int) -> Writer:
    person = synthesis.Writer(seed)
    first, later = (tuple(person.sign(n, visit=visit) for n in range(5)) for visit in (0, 1))
    return Writer(f"synthetic/{seed}", first, later, tuple(map(person.forge, range(5))))


def trials(writers: list[Writer]) -> int:
    """Enrols each writer, makes their trials, and works out every figure with its interval."""
    outcome = evaluate(writers, [sigverify.load()], Protocol(draws=1))
    return sum(summarise(outcome).tests.values())


def rows() -> Iterator[Row]:
    writers = list(map(writer, range(100)))
    for count in 10, 100:
        job = partial(trials, writers[:count])
        made, (seconds,) = job(), timings(job, rounds=2)
        yield Row(
            f"Evaluation, {count} writers", [made / s for s in seconds], unit="trials a second"
        )
