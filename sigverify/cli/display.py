"""Tables and progress bars, for the commands that measure and train."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

if TYPE_CHECKING:
    from sigverify.evaluation import study


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `report(text, done, total)`, which draws on standard error if that is a terminal."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Starting", total=None)
        yield lambda text, done, total: progress.update(
            task, description=text, completed=done, total=total
        )


def print_tables(tables: Iterable["study.Table"]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    for table in tables:
        columns = [Column(name, justify="right") for name in table.header[1:]]
        shown = Table(Column(no_wrap=True), *columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in table.rows:
            shown.add_row(*row)
        console.print(f"\n{table.title}", shown)
