from typing import Annotated

import typer

from sigcapture.cli.options import Json, Socket, local_time, print_json, printable
from sigcapture.client import Client


def command(
    signer: Annotated[str | None, typer.Option(help="Only this signer's entries.")] = None,
    after: Annotated[int, typer.Option(help="Only entries after this id.")] = 0,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Print the audit trail, oldest first, one entry a line.

    Example: sigcapture audit --signer alice --json
    """
    with Client(socket) as client:
        while entries := client.audit(signer, after):
            after = entries[-1].id
            for entry in entries:
                if as_json:
                    print_json(entry)
                    continue
                when, who = local_time(entry.time), f"{entry.caller}@{entry.till}"
                whose = entry.signer or entry.pseudonym
                parts = entry.id, when, who, entry.action, whose, entry.verdict, entry.source
                print(printable("  ".join(str(part) for part in (*parts, entry.reason) if part)))
