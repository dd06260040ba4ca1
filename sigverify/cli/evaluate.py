"""`sigverify evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sigverify

if TYPE_CHECKING:
    from sigverify.evaluation.study import Figures


class Drawing(StrEnum):
    CLEAN = "clean"
    SCAN = "scan"


def command(
    corpus: Annotated[
        list[Path],
        typer.Argument(help="Folders in SVC2004's or CEDAR's layout, or with a folder a writer."),
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "-m",
            help="A model's name or folder [default: default]. Repeat it to pool folds: each"
            " writer is scored by the first model that was not trained on them.",
        ),
    ] = None,
    references: Annotated[int, typer.Option(min=1, max=20, help="For each enrolment.")] = 5,
    draws: Annotated[int, typer.Option(min=1, max=1000, help="Enrolments a writer.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the draws.")] = 0,
    robustness: Annotated[
        bool,
        typer.Option(
            "--robustness", help="Also vary rate, dpi, angle, size, references, pressure and hover."
        ),
    ] = False,
    draw: Annotated[
        Drawing | None,
        typer.Option(help="Turn pen ink into images first, for the static verifier."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write an HTML report here. It holds some writers' ink.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measures a verifier on a corpus, with one threshold for all writers.

    \b
    Example:
      sigverify evaluate signatures/ --model card --report card.html
    """
    import msgspec
    from rich.console import Console
    from rich.progress import Progress

    from sigverify.evaluation import Protocol, plots, read_corpus
    from sigverify.evaluation.degradations import scanned
    from sigverify.evaluation.protocols import assign
    from sigverify.evaluation.report import render
    from sigverify.evaluation.study import run_study
    from sigverify.formats import save
    from sigverify.imaging import drawing

    if report:
        plots.new_axes("")  # A missing extra should stop the run before it starts, not after.
    verifiers = [sigverify.load(name) for name in model or ["default"]]
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading", total=None)
        writers = read_corpus(*corpus)
        assign(writers, verifiers)
        if draw:
            change = scanned if draw == Drawing.SCAN else drawing.draw
            writers = [w.map(change) for w in progress.track(writers, description="Drawing")]

        def advance(done: int, total: int) -> None:
            progress.update(task, description="Verifying", completed=done, total=total)

        protocol = Protocol(references=references, draws=draws, seed=seed)
        study = run_study(writers, verifiers, protocol, robustness, advance)
    if json:
        print(msgspec.json.encode(study.figures).decode())
    else:
        _print(study.figures)
    if report:
        save(render(study).encode(errors="replace"), report)
        typer.echo(f"Wrote {report}", err=True)


def _print(figures: "Figures") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from sigverify.evaluation.study import heading, tables

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(heading(figures), *figures.notes, sep="\n")
    for table in tables(figures):
        columns = [Column(name, justify="right") for name in table.header[1:]]
        shown = Table(Column(no_wrap=True), *columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in table.rows:
            shown.add_row(*row)
        console.print(f"\n{table.title}", shown)
