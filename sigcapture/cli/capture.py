import sys
from pathlib import Path
from typing import Annotated

import typer

from sigcapture.cli.canvas import Canvas
from sigcapture.cli.options import DeviceId, IdleTimeout, Json, Prompt, Socket, Timeout, print_json
from sigcapture.client import Client
from sigcapture.errors import InvalidRequest
from sigcapture.messages import Captured
from sigverify.commandline import EXIT_CODES
from sigverify.formats import save
from sigverify.formats.catalogue import by_suffix

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A file to write instead of standard output.")
]
Format = Annotated[
    str | None, typer.Option(help="As for `sigverify convert`; by default the file's suffix.")
]


def command(
    output: Output = None,
    format: Format = None,
    device: DeviceId = None,
    timeout: Timeout = None,
    idle_timeout: IdleTimeout = None,
    prompt: Prompt = None,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Take one signature from a pad. With --json, print the daemon's whole reply.

    Example: sigcapture capture -o receipt.png
    """
    format = choose_format(output, format)
    with Client(socket) as client, Canvas(sys.stderr) as canvas:
        captured = client.capture(
            format=format,
            device=device,
            timeout=timeout,
            idle_timeout=idle_timeout,
            prompt=prompt,
            on_progress=canvas,
        )
    deliver(captured, output, as_json)


def choose_format(output: Path | None, format: str | None) -> str | None:
    """Settled before the customer signs, so that a mistake here does not waste a signature."""
    if output and not output.parent.is_dir():
        raise InvalidRequest(f"there is no folder {output.parent}")
    return format or (by_suffix(output.suffix).name if output else None)


def deliver(captured: Captured, output: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(captured)
    if captured.verdict:
        print(f"{captured.verdict}: {captured.reason}", file=sys.stderr)
        raise typer.Exit(EXIT_CODES[captured.verdict])
    if output:
        save(captured.file or b"", output)
    elif captured.file and not as_json:
        sys.stdout.buffer.write(captured.file)
    elif not as_json:
        print_json(captured.signature)
