"""`sigcapture record`: a tablet's raw bytes, to a file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sigcapture.errors import ConfigurationError


def command(
    file: Annotated[Path, typer.Argument(help="The recording to make. It must not exist.")],
    device: Annotated[
        str | None, typer.Option(help="A USB tablet's id or VENDOR:PRODUCT, if there are several.")
    ] = None,
    transport: Annotated[
        str | None, typer.Option(help="Read the USB tablet by hidraw, pyusb or evdev.")
    ] = None,
    serial: Annotated[
        str | None,
        typer.Option(
            metavar="PORT[:PROFILE]", help="A serial pad. With no profile, an unknown one."
        ),
    ] = None,
    baud: Annotated[int, typer.Option(help="An unknown pad's speed.")] = 9600,
    parity: Annotated[str, typer.Option(help="An unknown pad's: none, odd or even.")] = "none",
    send: Annotated[
        str, typer.Option(metavar="HEX", help="Bytes to send a serial pad first.")
    ] = "",
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long, instead of at Ctrl-C.")
    ] = None,
) -> None:
    """Save what a tablet sends, to decode or replay later.

    A recording holds whatever is written on the pad, so for a bug report draw lines, not a real
    signature. Stop the daemon first: most pads can have only one reader. A USB tablet needs sudo.

    Example: sigcapture record --serial /dev/ttyUSB0:isdv4 pad.rec
    """
    import asyncio
    import signal
    from contextlib import suppress

    import msgspec

    from sigcapture.protocols import load_profile
    from sigcapture.protocols.profiles.serial import Line
    from sigcapture.transports.recorder import Recorder, choose
    from sigcapture.transports.serial import port_and_profile
    from sigcapture.transports.settings import UsbSettings

    if file.exists():
        raise ConfigurationError(f"{file} exists already; name a new file")
    if serial and (device or transport):
        raise ConfigurationError("give --serial, or --device and --transport, not both")
    try:
        line = msgspec.convert({"baud": baud, "parity": parity}, Line)
        settings = msgspec.convert({"transport": transport}, UsbSettings)
        greeting = bytes.fromhex(send)
    except (msgspec.ValidationError, ValueError) as error:
        raise ConfigurationError(f"--baud, --parity, --transport or --send: {error}") from None
    reads = -1

    def progress(count: int) -> None:
        nonlocal reads
        if reads < 0:
            print(f"Recording to {file}. Write on the pad; Ctrl-C stops.", file=sys.stderr)
        if sys.stderr.isatty():
            print(f"{count:,} reads", end="\r", file=sys.stderr)
        reads = count

    recorder = Recorder(file, seconds, progress)
    if serial is None:
        job = recorder.usb(choose(device, settings))
    else:
        port, name = port_and_profile(serial)
        profile = load_profile(name) if name else None
        job = recorder.serial(port, profile.line if profile else line, profile, greeting)

    async def record() -> None:
        task = asyncio.create_task(job)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    try:
        asyncio.run(record())
    finally:
        if reads >= 0:
            print(f"Saved {reads:,} reads in {file}.", file=sys.stderr)
