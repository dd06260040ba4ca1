"""Accuracy with and without hover, on synthetic writers, since SVC2004 has no hover points.

python -m benchmarks.hover
"""

import sigverify
from sigverify import synthesis
from sigverify.evaluation import Protocol, Writer, evaluate, summarise
from sigverify.evaluation.degradations import conditions


def unsteady(seed: int) -> Writer:
    """About as variable as SVC2004's writers."""
    hand = synthesis.Writer(seed, spread=2.2)
    first, later = (tuple(hand.sign(n, visit=visit) for n in range(10)) for visit in (0, 1))
    return Writer(str(seed), first, later, tuple(hand.forge(n, skill=0.8) for n in range(10)))


def main() -> None:
    writers, verifier = list(map(unsteady, range(40))), sigverify.load()
    print("| Condition | Skilled EER | Genuine refused | Skilled admitted |\n" + "| --- " * 4 + "|")
    for name, protocol in conditions(Protocol(draws=2), list(writers[0].genuine)).items():
        if name == "As recorded" or "hover" in name:
            summary = summarise(evaluate(writers, [verifier], protocol))
            rates = summary.operating_points[sigverify.OperatingPoint.BALANCED].one_attempt
            cells = summary.skilled_eer.value, rates.genuine_refused, rates.skilled_admitted
            print("|", " | ".join([name, *(f"{cell:.1f}" for cell in cells)]), "|")


if __name__ == "__main__":
    main()
