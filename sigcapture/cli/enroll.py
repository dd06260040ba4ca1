import sys
from typing import Annotated

import typer

from sigcapture.cli import options
from sigcapture.cli.canvas import Canvas
from sigcapture.client import Client


def command(
    signer: options.Signer,
    files: options.References = None,
    count: options.Count = None,
    verifier: Annotated[str | None, typer.Option(help="A verifier for this signer.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Enrol an existing id anew.")] = False,
    device: options.DeviceId = None,
    timeout: options.Timeout = None,
    idle_timeout: options.IdleTimeout = None,
    prompt: options.Prompt = None,
    socket: options.Socket = None,
    as_json: options.Json = False,
) -> None:
    """Enrol a signer, from a pad or from files.

    Example: sigcapture enroll alice
    """
    with Client(socket) as client, Canvas(sys.stderr) as canvas:
        summary = client.enroll(
            signer,
            options.read_files(files) if files else None,
            count=count,
            verifier=verifier,
            replace=replace,
            device=device,
            timeout=timeout,
            idle_timeout=idle_timeout,
            prompt=prompt,
            on_progress=canvas,
        )
    if as_json:
        options.print_json(summary)
    else:
        print(f"Enrolled {options.printable(signer)} with {summary.references} references.")
