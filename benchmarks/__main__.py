"""`python -m benchmarks [NAME...]` prints a Markdown table for each benchmark."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from statistics import median

from benchmarks.harness import Row


def amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e6, "µs") if value < 1e-3 else (value * 1e3, "ms")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def cells(row: Row) -> list[str]:
    shown = [row.what, amount(median(row.ours), row.unit)]
    if not row.baseline:
        return [*shown, "", "", "", ""]
    ratios = row.ratios
    sense = "the cost" if row.at_most else "faster"
    return [
        *shown,
        f"{row.against}: {amount(median(row.baseline), row.unit)}",
        f"{median(ratios):.2f}x {sense} ({ratios[0]:.2f}-{ratios[-1]:.2f})",
        *(
            f"{target:g}x, {'met' if row.reaches(target) else 'missed'}" if target else ""
            for target in (row.must, row.goal)
        ),
    ]


def main(names: list[str]) -> int:
    if len(names) != 1:
        modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
        names = names or [path.stem for path in modules if "\ndef rows(" in path.read_text()]
        # A process each, so that one benchmark's imports and heap do not slow the next.
        return max(subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names)
    print(f"\n### {names[0]}\n\n| What | Ours | Baseline | Ratio (range) | Must | Goal |")
    print("| --- " * 6 + "|")
    missed = False
    for row in import_module(f"benchmarks.{names[0]}").rows():
        print("|", " | ".join(cells(row)), "|", flush=True)
        missed |= row.must is not None and not row.reaches(row.must)
    return int(missed)


sys.exit(main(sys.argv[1:]))
