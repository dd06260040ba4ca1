import sys
from pathlib import Path
from typing import Annotated

import typer

from sigcapture.cli.options import Json, Socket, print_json, print_table
from sigcapture.client import Client
from sigcapture.client.metrics import exposition
from sigcapture.errors import DaemonUnavailable, TimedOut
from sigverify.commandline import EXIT_ERROR
from sigverify.wording import counted, printable


def command(
    socket: Socket = None,
    as_json: Json = False,
    metrics: Annotated[bool, typer.Option("--metrics", help="Print Prometheus text.")] = False,
) -> None:
    """Show the daemon's health.

    Exits with 2 if the store is down, a configured pad is missing, or no pad is connected. With
    --metrics the text says so instead, and the exit code is 0.

    Example: sigcapture status --json
    """
    if metrics:
        _print_metrics(socket)
        return
    with Client(socket) as client:
        health = client.status()
    if as_json:
        print_json(health)
    else:
        store = health.store
        state = "healthy" if health.healthy else "not healthy"
        print(f"{state}; up {health.uptime:.0f} s; {health.clients} connected")
        print(
            f"store: {store.engine},",
            counted(store.signers or 0, "signer") if store.available else store.reason,
        )
        print("verdicts:", ", ".join(f"{n} {verdict}" for verdict, n in health.verdicts.items()))
        for where, why in health.problems.items():
            print(printable(f"{where}: {why}"))
        rows = [
            (pad.device, pad.measured_rate, pad.samples, pad.lost, pad.dropped_bytes)
            for pad in health.devices
        ]
        if rows:
            print_table(("PAD", "HZ", "SAMPLES", "LOST", "NOISE BYTES"), rows)
        else:
            print("no pad is connected")
        for pad in health.devices:
            if pad.worn:
                print(printable(f"{pad.device}: the pen is worn; replace its nib"))
    raise typer.Exit(0 if health.healthy else EXIT_ERROR)


def _print_metrics(socket: Path | None) -> None:
    try:
        with Client(socket) as client:
            health = client.status()
    except (DaemonUnavailable, TimedOut):
        health = None
    sys.stdout.buffer.write(exposition(health))
