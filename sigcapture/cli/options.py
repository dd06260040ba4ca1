"""Options and output that the client commands share."""

import inspect
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from sigcapture.api.messages import MAX_ADMIN_MESSAGE, Signed
from sigcapture.api.records import Outcome, SaleVerdict
from sigcapture.errors import LimitExceeded
from sigcapture.sudo import create_for_user
from sigverify import commandline
from sigverify.verifier import OperatingPoint
from sigverify.wording import printable

EXIT_CODES: dict[str, int] = {
    str(verdict): code for verdict, code in commandline.EXIT_CODES.items()
}
EXIT_CODES[SaleVerdict.UNVERIFIED] = 4
EXIT_INVALID = 1

Socket = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="The daemon's socket; also read from $SIGCAPTURE_SOCKET."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Signer = Annotated[str, typer.Argument(help="The signer's id.")]
DeviceId = Annotated[
    str | None, typer.Option(metavar="ID", help="The pad, if several are connected.")
]
IdleTimeout = Annotated[float | None, typer.Option(help="Seconds of pen-up that end a signature.")]
References = Annotated[
    list[Path] | None, typer.Argument(help="Signature files to use instead of the pad.")
]
Count = Annotated[int | None, typer.Option(help="How many signatures to capture.")]
CardFile = Annotated[
    typer.FileText | None,
    typer.Option(errors="replace", help="A file with a card's text; - is standard input."),
]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="The daemon's TOML file.")]
State = Annotated[Path | None, typer.Option(help="The daemon's state folder.")]
KeyPath = Annotated[
    Path | None, typer.Option(help="The key file, if it is not the configured one.")
]
RequestId = Annotated[str | None, typer.Option(help="A repeat gets the first result.")]
Strictness = Annotated[
    OperatingPoint | None, typer.Option(help="A stricter one than is configured.")
]

_PAD_OPTIONS = {
    "device": DeviceId,
    "timeout": Annotated[float | None, typer.Option(help="Seconds to wait for a signature.")],
    "idle_timeout": IdleTimeout,
    "prompt": Annotated[str | None, typer.Option(help="Text for a pad that has a screen.")],
}


def uses_pad(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of a capture, which it receives as `**pad`."""

    @wraps(command)
    def spelt_out(**arguments: Any) -> None:
        command(**arguments)

    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _PAD_OPTIONS.items()
    ]
    vars(spelt_out)["__signature__"] = inspect.Signature([*own, *shared])
    spelt_out.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return spelt_out


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def read_files(paths: Sequence[Path]) -> list[bytes]:
    """For the daemon to decode, which spares this process NumPy."""
    room = MAX_ADMIN_MESSAGE * 3 // 4 - 2**14
    contents = []
    for path in paths:
        with path.open("rb") as file:
            contents.append(file.read(room + 1))
        if (room := room - len(contents[-1])) < 0:
            raise LimitExceeded(f"{path}: one call carries just under 12 MiB of files")
    return contents


def card_text(file: typer.FileText | None) -> str | None:
    return file.read(2**12).strip() if file else None


def save_new_key(text: str, path: Path) -> None:
    """Never over a file, since a key that is replaced takes all that it protects with it."""
    with open(create_for_user(path), "w") as file:
        print(text, file=file, flush=True)
        os.fsync(file)


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [heading, *([printable("-" if c is None else str(c)) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def describe(outcome: Outcome | Signed) -> str:
    score = "" if outcome.score is None else f"score {outcome.score:.2f}  "
    text = f"{outcome.verdict}  {score}{printable(outcome.reason)}"
    if outcome.locked_seconds and outcome.score is not None:
        return f"{text}; locked for {outcome.locked_seconds:.0f} s"
    if outcome.verdict == SaleVerdict.REJECT and outcome.tries_left:
        return f"{text}; tries left: {outcome.tries_left}"
    return text


def exit_with(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(outcome)
    else:
        print(f"{describe(outcome)} (ink from: {outcome.source})")
    raise typer.Exit(EXIT_CODES[outcome.verdict])
