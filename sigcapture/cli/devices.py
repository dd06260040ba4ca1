import sys

from sigcapture.cli.options import Json, Socket, print_json, print_table
from sigcapture.client import Client


def command(socket: Socket = None, as_json: Json = False) -> None:
    """List the connected pads.

    Example: sigcapture devices --json
    """
    with Client(socket) as client:
        devices = client.devices()
    if as_json:
        print_json({"devices": devices})
    elif not devices:
        print("No pad is connected; `sigcapture doctor` may say why.", file=sys.stderr)
    else:
        rows = [
            (
                device.id,
                device.name,
                f"{device.width:.0f} x {device.height:.0f}{' mm' if device.scale_known else ''}",
                f"{device.rate:g} Hz",
                " ".join(has for has in ("pressure", "hover", "screen") if getattr(device, has)),
            )
            for device in devices
        ]
        print_table(("ID", "NAME", "SIZE", "RATE", "HAS"), rows)
